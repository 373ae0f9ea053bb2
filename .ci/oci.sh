# Sourced by .ci/run. Starts a Docker engine with no network, and makes the one base image that tests build on.
# Exports DOCKER_HOST and SWEGRADE_TEST_IMAGE. `stop_engine` undoes it.

if ! hash dockerd podman runc docker-registry debootstrap 2>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        docker.io podman runc docker-registry debootstrap >/dev/null
fi

# Not under $tools, since the path of a socket must be short.
engine=$(mktemp -d)
export DOCKER_HOST=unix://$engine/docker.sock SWEGRADE_TEST_IMAGE=localhost/swegrade-test/base
dockerd --data-root "$engine/data" --exec-root "$engine/exec" --pidfile "$engine/pid" --host "$DOCKER_HOST" \
    --iptables=false --bridge=none >"$tools/dockerd.log" 2>&1 &
engine_process=$!

stop_engine() {
    kill "$engine_process" 2>/dev/null && wait "$engine_process" || true
    umount "$engine/exec/netns/default" 2>/dev/null || true
    rm -rf --one-file-system "$engine"
}
at_exit stop_engine

until docker version >/dev/null 2>&1; do
    kill -0 "$engine_process" 2>/dev/null || { cat "$tools/dockerd.log" && exit 1; }
    sleep 1
done
images/base.sh "$SWEGRADE_TEST_IMAGE" python3 python3-pip >"$tools/base-image.log" 2>&1 ||
    { tail -n 40 "$tools/base-image.log" && exit 1; }
