"""Scripts written for the official harness, and `exec`."""

import json
from pathlib import Path

import pytest

import swegrade
from swegrade.harness.grading import get_eval_report
from swegrade.harness.run_evaluation import main
from swegrade.harness.utils import load_swebench_dataset, make_test_spec


@pytest.mark.parametrize("number", [0, 1])
def test_a_log_is_judged_as_its_run_was(task, numbered, number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = task["instance_id"]
    prediction = {"instance_id": name, "model_name_or_path": "m", "model_patch": numbered(number).patch}
    Path("p.json").write_text(json.dumps([prediction]))
    summary = main("sample", "test", [name], "p.json", 1, 4096, "r", 1800, False, False, report_dir="out")
    assert summary == Path("out/m.r.json")
    assert json.loads(summary.read_text())["resolved_instances"] == 1 - number

    folder = Path("logs/run_evaluation/r/m", name)
    spec = make_test_spec(load_swebench_dataset("sample", instance_ids=[name])[0])
    report = get_eval_report(spec, prediction, folder / "test_output.txt", include_tests_status=True)
    assert report == json.loads((folder / "report.json").read_text())
    assert "tests_status" not in get_eval_report(spec, prediction, folder / "test_output.txt", False)[name]
    assert get_eval_report(spec, {**prediction, "model_patch": None}, "none", True)[name]["patch_is_None"]


def test_bad_input_raises(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="no task"):
        load_swebench_dataset("sample", instance_ids=["none"])
    with pytest.raises(ValueError, match="exit status 2"):
        main("sample", "test", [], "none.json", 1, 4096, "r", 1800, False, False)


def test_a_spec_prints_the_exit_status_after_the_end_marker(task):
    script = "#!/bin/bash\nset -uxo pipefail\nrun\n: '>>>>> End Test Output'\nreset\n"
    spec = make_test_spec({**task, "eval_script": script, "FAIL_TO_PASS": '["a"]'})
    assert spec.FAIL_TO_PASS == ["a"]
    assert [line[:9] for line in spec.eval_script.splitlines()[2:]] == [
        "run",
        "SWEBENCH_",
        ": '>>>>> ",
        'echo ">>>',
        "reset",
    ]


def test_exec_runs_a_command_or_a_test_on_a_patch(task):
    name, patch = task["instance_id"], task["patch"].encode()
    ran = swegrade.exec("sample", name, ["python", "-"], patch=patch, input="print(open('durations.py').read())")
    assert (ran.returncode, "86400" in ran.stdout) == (0, True)
    assert [swegrade.exec("sample", name, test="test_days", gold=gold).returncode for gold in (False, True)] == [1, 0]


def test_a_patch_may_be_bytes_that_are_not_utf_8(task):
    latin1 = b"--- /dev/null\n+++ b/names.txt\n@@ -0,0 +1 @@\n+caf\xe9\n"
    with swegrade.Grader("sample") as grader:
        assert grader.grade(task["instance_id"], task["patch"].encode() + latin1).resolved
