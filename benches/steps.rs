//! Times instantiation, file system calls, patching and parsing: `cargo bench --features benchmarks`.

fn main() -> swegrade::Result<()> {
    swegrade::serve_if_worker();
    let mut criterion = criterion::Criterion::default().sample_size(20).configure_from_args();
    let scratch = tempfile::tempdir()?;
    for (name, mut step) in swegrade::steps(scratch.path())? {
        criterion.bench_function(name, |bencher| bencher.iter(&mut step));
    }
    criterion.final_summary();
    Ok(())
}
