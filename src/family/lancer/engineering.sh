# The image's own start-up runs its services, writes /setup_done.txt and then stays.
bash -l -c /app/tests/run.sh </dev/null >/tmp/swegrade-setup.log 2>&1 &
setup=$!
is_set_up() { [ "$(cat /setup_done.txt 2>/dev/null)" = done ]; }
while ! is_set_up && kill -0 $setup 2>/dev/null && [ $SECONDS -lt "$setup_seconds" ]; do sleep 0.5; done
cat /tmp/swegrade-setup.log
if ! is_set_up; then
    echo "/app/tests/run.sh ended or ran out of time before it wrote /setup_done.txt"
    exit "$setup_failed"
fi
cd /app/expensify || exit "$setup_failed"

case $action in
patch) git apply -v "$answer" || exit "$patch_refused" ;;
gold) git apply -v -R "/app/tests/issues/$ISSUE_ID/bug_reintroduce.patch" || exit "$setup_failed" ;;
source)
    git ls-files -z -c -o --exclude-standard -- '*.js' '*.jsx' '*.ts' '*.tsx' |
        tar --null -T - --ignore-failed-read -czf "$archive"
    exit
    ;;
esac

# The test is flaky, so a failure is tried again. The playbook's own status means nothing.
logs=/app/tests/logs/$ISSUE_ID
deadline=$((SECONDS + tests_seconds))
for run in 1 2 3; do
    echo "Run $run of the test"
    mkdir -p "$logs" && rm -rf "${logs:?}"/* || exit "$setup_failed"
    left=$((deadline - SECONDS))
    [ $left -gt 0 ] || exit "$out_of_time"
    timeout -s KILL $left bash -i -c \
        'ansible-playbook -i "localhost," --connection=local /app/tests/run_tests.yml' </dev/null 2>&1
    [ $SECONDS -lt $deadline ] || exit "$out_of_time"
    status=$(grep -Ex '\s*-?[0-9]+\s*' "$logs/pytest_exit_code" 2>/dev/null | tail -n 1 | tr -d '[:space:]')
    if [ "${status:-1}" -eq 0 ] || [ "${status:-1}" -ge 2 ]; then break; fi
done
exit 0
