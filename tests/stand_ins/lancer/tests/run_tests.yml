- hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: /usr/bin/python3
  tasks:
    - name: Build the application
      shell: mkdir -p dist && cp src/index.html src/split.js dist
      args:
        chdir: /app/expensify

    - name: Serve it, run the test and keep its exit code
      shell: |
        python3 -m http.server -b 127.0.0.1 -d /app/expensify/dist 8082 >/dev/null 2>&1 &
        until (: </dev/tcp/127.0.0.1/8082) 2>/dev/null; do sleep 0.1; done
        python3 -m pytest issues/$ISSUE_ID/test.py >logs/$ISSUE_ID/pytest.log 2>&1
        echo $? >logs/$ISSUE_ID/pytest_exit_code
        kill $!
      args:
        chdir: /app/tests
        executable: /bin/bash
