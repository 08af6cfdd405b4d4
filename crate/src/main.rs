//! The `cinecoder` command.

use std::env;

fn main() -> std::process::ExitCode {
    // Without a desktop session, Mesa's device selection layer prints an error and selects nothing.
    if ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT"]
        .into_iter()
        .all(|name| env::var_os(name).is_none())
    {
        #[expect(
            unsafe_code,
            reason = "the layer is configured only by the environment"
        )]
        // SAFETY: no other thread has been started.
        unsafe {
            env::set_var("NODEVICE_SELECT", "1");
        }
    }
    cinecoder::cli::main(env::args_os()).into()
}
