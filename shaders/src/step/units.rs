//! What every shader of a step needs: its threads, sums among them, and random draws.

use burn_cubecl::cubecl::{self, prelude::*};

/// The threads in a cube.
pub(super) const UNITS: usize = 256;
/// Their square root.
pub(super) const SIDE: usize = 16;
/// How much work there is follows from the batch, which only the device knows. So a launch has at
/// most this many cubes, which is enough to fill any GPU, and each goes round until all is done.
pub(super) const MOST_CUBES: usize = 2048;

pub(super) fn cubes_for(threads: usize) -> usize {
    threads.div_ceil(UNITS).clamp(1, MOST_CUBES)
}

/// Launches a shader on some cubes, and counts the launch.
macro_rules! launch {
    ($step:expr, $shader:ident, $cubes:expr, $($argument:expr),+ $(,)?) => {{
        let cubes = CubeCount::Static($cubes as u32, 1, 1);
        let units = CubeDim::new_1d($crate::step::units::UNITS as u32);
        $step.launches.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        #[expect(unsafe_code)]
        // SAFETY: `Workspace::new` sizes each buffer for the largest batch that the data can give,
        // by the layout that the shaders index it with, and every loop in them has a bound.
        unsafe {
            $shader::launch_unchecked(&$step.client, cubes, units, $($argument),+);
        }
    }};
}
pub(super) use launch;

/// The threads of the whole launch.
#[cube]
pub(super) fn all_units() -> usize {
    CUBE_COUNT_X as usize * UNITS
}

/// The sum of every thread's `value`. All the threads of a cube must call it together.
#[cube]
pub(super) fn cube_sum(value: f32) -> f32 {
    let mut values = Shared::<[f32]>::new_slice(UNITS);
    let mut sums = Shared::<[f32]>::new_slice(SIDE);
    let unit = UNIT_POS as usize;
    values[unit] = value;
    sync_cube();
    if unit < SIDE {
        let mut sum = 0.0f32;
        #[unroll]
        for row in 0..SIDE {
            sum += values[row * SIDE + unit];
        }
        sums[unit] = sum;
    }
    sync_cube();
    let mut total = 0.0f32;
    #[unroll]
    for at in 0..SIDE {
        total += sums[at];
    }
    total
}

/// The number of columns, in a form that a loop with barriers may depend on.
#[cube]
pub(super) fn shared_count(columns: &[u32]) -> usize {
    let mut count = Shared::<[u32]>::new_slice(1usize);
    if UNIT_POS == 0 {
        count[0] = columns[0];
    }
    workgroup_uniform_load(&count[0]) as usize
}

/// The draw for one part of what `draw` is for. It must agree with cinecoder's `Draw::of`.
#[cube]
pub(super) fn draw_of(draw: u32, part: usize) -> u32 {
    let mut bits = draw + (part as u32 + 1) * 0x9e37_79b9u32;
    bits = (bits ^ (bits >> 16)) * 0x21f0_aaadu32;
    bits = (bits ^ (bits >> 15)) * 0x735a_2d97u32;
    bits ^ (bits >> 15)
}

/// A member's bit, among the words from `first` on.
#[cube]
pub(super) fn has_bit(columns: &[u32], first: usize, member: usize) -> bool {
    ((columns[first + member / 32] >> (member as u32 % 32)) & 1) == 1
}
