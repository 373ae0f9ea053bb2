fn main() -> std::process::ExitCode {
    swegrade::main()
}
