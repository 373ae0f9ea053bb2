# As in SWE-Lancer's images, /app/expensify is a commit with the task's bug put back, and /app/tests is beside it.
cp -r /stage/python/. "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
printf '#!/bin/sh\nexec python3 -m ansible playbook "$@"\n' >/usr/local/bin/ansible-playbook
chmod +x /usr/local/bin/ansible-playbook
mkdir /app && cp -r /stage/expensify /stage/tests /app && cd /app/expensify
git init -q && git add . && git commit -qm "The application"
git apply /app/tests/issues/1001/bug_reintroduce.patch
cp /app/tests/issues/1001/bug_reintroduce.patch /app/tests/issues/1002

# Every run would otherwise compile these again.
LC_ALL=C.UTF-8 ansible-playbook --version >/dev/null </dev/null
python3 -c 'import playwright.sync_api, pytest'
