# Sourced by .ci/run after oci.sh. Builds the stand-ins for SWE-bench Pro's and SWE-Lancer's images.

export SWEGRADE_TEST_STAND_INS=localhost/swegrade-test/stand-in
apt-get update -qq
for benchmark in pro lancer; do
    tests/stand_ins/build.sh $benchmark "$SWEGRADE_TEST_IMAGE" "$SWEGRADE_TEST_STAND_INS-$benchmark"
done
