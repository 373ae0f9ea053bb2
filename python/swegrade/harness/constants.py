"""The names that scripts take from `swebench.harness.constants`."""

from pathlib import Path

FAIL_TO_PASS = "FAIL_TO_PASS"
PASS_TO_PASS = "PASS_TO_PASS"
RUN_EVALUATION_LOG_DIR = Path("logs/run_evaluation")
LOG_INSTANCE = "run_instance.log"
LOG_REPORT = "report.json"
LOG_TEST_OUTPUT = "test_output.txt"
START_TEST_OUTPUT = ">>>>> Start Test Output"
END_TEST_OUTPUT = ">>>>> End Test Output"
TEST_EXIT_CODE = ">>>>> Test Exit Code"
TEST_EXIT_CODE_VAR = "SWEBENCH_TEST_EXIT_CODE"
