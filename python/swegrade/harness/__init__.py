"""Stand-ins for the modules of `swebench.harness` 5.0.2 that scripts import, with the same signatures."""
