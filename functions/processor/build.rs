//! Links the processor at a fixed address. Otherwise each cold start spends a millisecond on 44,000 relocations.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
