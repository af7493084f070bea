fn main() -> std::process::ExitCode {
    tranche::main(tranche::Parts::default())
}
