//! The vector instruction set, chosen at run time.

use pulp::{Arch, Simd, WithSimd};

/// An instruction set that this processor can run.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    /// AVX-512, AVX2, NEON or scalar code.
    Native(Arch),
    /// NEON's width in scalar code.
    #[cfg(feature = "testing")]
    Emulated128,
    /// AVX-512's width in scalar code.
    #[cfg(feature = "testing")]
    Emulated512,
}

impl Isa {
    /// The widest one available.
    pub fn best() -> Self {
        Self::Native(Arch::new())
    }

    /// Every one available, the scalar path first.
    #[cfg(feature = "testing")]
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::Native(Arch::Scalar), Self::Emulated128, Self::Emulated512];
        #[cfg(target_arch = "x86_64")]
        if pulp::x86::V4::is_available() {
            all.extend(pulp::x86::V3::try_new().map(|avx2| Self::Native(Arch::V3(avx2))));
        }
        all.push(Self::best());
        all
    }

    /// Runs `op` with these instructions enabled. Only code inlined into `op` gets them.
    #[inline(always)]
    pub fn dispatch<Op: WithSimd>(self, op: Op) -> Op::Output {
        match self {
            Self::Native(arch) => arch.dispatch(op),
            #[cfg(feature = "testing")]
            Self::Emulated128 => pulp::Scalar128b.vectorize(op),
            #[cfg(feature = "testing")]
            Self::Emulated512 => pulp::Scalar512b.vectorize(op),
        }
    }

    /// Like [`Isa::dispatch`], for plain loops that the compiler vectorises. Mark the closure
    /// `#[inline(always)]`. The `FnOnce` bound matters: other closures are called through a shim
    /// that is not inlined.
    #[inline(always)]
    pub fn run<T>(self, loops: impl FnOnce() -> T) -> T {
        self.dispatch(loops)
    }

    /// How many `f32` one vector holds.
    pub fn f32_lanes(self) -> usize {
        struct Lanes;
        impl WithSimd for Lanes {
            type Output = usize;
            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::F32_LANES
            }
        }
        self.dispatch(Lanes)
    }
}
