raise ImportError("this task's test cannot be collected")
