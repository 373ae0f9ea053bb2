import asyncio
import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from swegrade import Answer, AnswerError, AsyncGrader, Grader, GraderError, Settings, Tally, async_reward, reward


def test_one_grader_serves_many_threads(task, numbered):
    with Grader("sample") as grader, ThreadPoolExecutor(3) as threads:
        patches = [numbered(0).patch, numbered(1).patch, None]
        right, wrong, empty = threads.map(lambda patch: grader.grade(task["instance_id"], patch), patches)
        with pytest.raises(AnswerError, match="did you mean durations-days"):
            grader.grade("durations-day", "")
    assert (right.resolved, right.failure, right.record["backend"]) == (True, None, "wasm")
    assert (wrong.resolved, wrong.conclusive, wrong.reason) == (False, True, "not_fixed")
    assert (wrong.reward, wrong.official_resolved) == (0.0, False)
    assert wrong.failed_tests == ("test_days (tests.test_durations.DurationTests)",)
    assert (empty.failure, empty.digest) == ("NO_ANSWER", None)
    with pytest.raises(GraderError, match="closed"):
        grader.grade(task["instance_id"], "")


def test_refused_answers_stop_no_others(task, numbered):
    bad = [Answer("no-such-task", "", id="unknown"), Answer(task["instance_id"], "\ud800", id="broken")]
    with Grader("sample") as grader:
        results = {result.answer.id: result for result in grader.grade_many([*bad, numbered(0), numbered(1)])}
    assert {name: (result.conclusive, result.resolved) for name, result in results.items()} == {
        "unknown": (False, False),
        "broken": (False, False),
        0: (True, True),
        1: (True, False),
    }
    assert "surrogate" in results["broken"].error


def test_an_endless_source_is_drawn_only_as_results_are_taken(task):
    numbers = itertools.count()
    with Grader("sample", Settings(workers=1)) as grader:
        results = grader.grade_many(Answer(task["instance_id"], "", id=number) for number in numbers)
        assert len({result.answer.id for result in itertools.islice(results, 200)}) == 200
    assert next(numbers) <= 204


def test_a_grader_that_cannot_start_says_why():
    with Grader("verifeid") as grader, pytest.raises(GraderError, match="Did you mean `verified`"):
        grader.grade("any", "")
    with Grader("sample", Settings(timeout="soon")) as grader, pytest.raises(GraderError, match="--timeout"):
        list(grader.grade_many([Answer("any", "")]))


def test_our_own_trouble_is_not_a_wrong_answer(task, tmp_path):
    with Grader("sample", Settings(cache_dir=tmp_path / "empty", offline=True, logs=tmp_path)) as grader:
        result = grader.grade(task["instance_id"], task["patch"])
    assert (result.conclusive, result.reward, result.reason) == (False, None, "setup_failed")
    assert (tmp_path / "logs/run_evaluation/sample-stream" / result.record["log_dir"] / "patch.diff").is_file()


def test_asyncio_yields_results_while_it_waits_for_answers(task, numbered):
    async def main():
        seen = asyncio.Queue()

        async def each_after_the_last_result():
            for number in range(3):
                yield numbered(number)
                await seen.get()

        async with AsyncGrader("sample") as grader:
            verdicts = []
            async for result in grader.grade_many(each_after_the_last_result()):
                verdicts.append(result.resolved)
                seen.put_nowait(None)
            abandoned = asyncio.ensure_future(grader.grade(task["instance_id"], numbered(4).patch))
            await asyncio.sleep(0)
            abandoned.cancel()
            together = await asyncio.gather(*(grader.grade(task["instance_id"], numbered(n).patch) for n in (5, 6)))
            listed = [result async for result in grader.grade_many([Answer(task["instance_id"], "")] * 50)]
        return verdicts, [result.resolved for result in together], len(listed)

    assert asyncio.run(main()) == ([True, False, True], [False, True], 50)


def test_a_record_stands_in_for_an_id_and_needs_no_dataset(task, numbered):
    with Grader() as grader:
        wrong = grader.grade(task, numbered(1).patch)
        assert grader.grade(json.dumps(task), task["patch"]).resolved
        with pytest.raises(AnswerError, match="name a dataset"):
            grader.grade(task["instance_id"], "")
        with pytest.raises(AnswerError, match="repo"):
            grader.grade({"instance_id": "bare"}, "")
    assert wrong.fail_to_pass == Tally(0, 1, ("test_days (tests.test_durations.DurationTests)",))
    assert wrong.pass_to_pass.passed == wrong.pass_to_pass.total > 0
    assert "Still failing: test_days (tests.test_durations.DurationTests): AssertionError" in wrong.feedback
    assert [reward(task, task["patch"]), asyncio.run(async_reward(task, numbered(1).patch))] == [1.0, 0.0]


def test_cancelled_answers_free_their_worker(task):
    def endless(number):
        return Answer(task, task["patch"].replace("86400", f"sum({number} for _ in iter(int, 1))"))

    with Grader(None, Settings(workers=1, timeout=100_000)) as grader:
        assert grader.grade(task, task["patch"]).resolved
        futures = [grader.submit(endless(number)) for number in range(5)]
        assert not wait(futures, timeout=0.5).done
        assert all(future.cancel() for future in futures)
        assert len(wait(futures).done) == 5
        assert grader.grade(task, task["patch"].replace("86400", "24 * 3600")).resolved


def test_the_official_module_has_a_stand_in(task, tmp_path):
    command = [sys.executable, "-m", "swegrade.run_evaluation", "-d", "sample", "-p", "gold", "-id", "check"]
    ran = subprocess.run([*command, "-i", task["instance_id"]], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, "Instances resolved: 1\n" in ran.stdout) == (0, True), ran.stderr
    assert subprocess.run([sys.executable, "-m", "swegrade", "run"], capture_output=True).returncode == 2
