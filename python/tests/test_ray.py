"""A real Ray cluster of two nodes, both on this machine's loopback address."""

import os
import secrets
from unittest import mock

import pytest

from swegrade import GraderError, Settings

# Ray reads these when it is imported. The first keeps it on loopback.
os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0", RAY_AUTH_TOKEN=secrets.token_hex()
)
NODE = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}


@pytest.fixture(scope="module")
def cluster(need):
    ray = need("ray")
    from ray.cluster_utils import Cluster

    # Even with no dashboard and no statistics, Ray's API server asks cloud metadata addresses where it is running.
    with mock.patch("ray._private.node.Node.start_api_server"):
        cluster = Cluster(initialize_head=True, head_node_args={**NODE, "include_dashboard": False})
    try:
        ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def test_a_grader_that_cannot_start_says_why(cluster):
    from swegrade.ray import RayGrader

    with RayGrader("verifeid", graders=1) as grader, pytest.raises(GraderError, match="Did you mean `verified`"):
        grader.grade("any", "")


def test_killing_a_node_in_mid_run_loses_no_answer_and_doubles_none(cluster, numbered):
    from swegrade.ray import RayGrader

    doomed = cluster.add_node(**NODE)
    results, drawn, killed = [], [], False

    def answers():
        after_the_loss = 0
        while after_the_loss < 20:
            assert len(drawn) < 2000, "no grader on the second node was seen to work, and then to die"
            after_the_loss += grader.lost > 0
            drawn.append(len(drawn))
            yield numbered(drawn[-1])

    class Watched(RayGrader):
        lost = 0

        def _replace(self, *arguments):
            self.lost += 1
            super()._replace(*arguments)

    with Watched("sample", Settings(no_cache=True), graders=2) as grader:
        for result in grader.grade_many(answers()):
            results.append(result)
            # Each process numbers its own answers, so a number that is seen twice shows that both are at work.
            both_work = len({result.record["answer_id"] for result in results}) < len(results)
            if both_work and not killed:
                killed = True
                cluster.remove_node(doomed, allow_graceful=False)
    assert killed
    assert sorted(result.answer.id for result in results) == drawn
    assert all(result.conclusive and result.resolved == (result.answer.id % 2 == 0) for result in results)
    print(f"{len(results)} answers, of which {grader.lost} were open on the node when it died")
