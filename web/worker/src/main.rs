//! The Web Worker's entry point.

fn main() {
    #[cfg(target_family = "wasm")]
    cinecoder_worker::listen();
}
