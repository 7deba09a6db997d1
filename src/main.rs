fn main() -> std::process::ExitCode {
    acp_wrap::cli::main()
}
