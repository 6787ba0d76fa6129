//! The backend: a SIMD level and a source of threads.

use std::fmt;
use std::sync::Arc;

use fearless_simd::Level;
use serrate_core::{Array, Backend, Element, Host, Input, Result};

use crate::output::Output;
use crate::{Parallel, Rayon, Sink};

/// The tuned host backend. It is cheap to clone, and can be shared between threads.
#[derive(Clone)]
pub struct Cpu {
    pub(crate) level: Level,
    pub(crate) parallel: Arc<dyn Parallel>,
    pub(crate) grain: usize,
}

impl Cpu {
    /// The best SIMD level of this machine, on [`Rayon`]'s threads.
    pub fn detect() -> Self {
        Self { level: Level::new(), parallel: Arc::new(Rayon), grain: 256 << 10 }
    }

    /// One backend for each SIMD level that this machine has, the best last.
    pub fn every_level() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            best.as_sse2().map(Level::Sse2),
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_avx2().map(Level::Avx2),
            best.as_avx512().map(Level::Avx512),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [Some(best)];
        let at = |level| Self { level, ..Self::detect() };
        levels.into_iter().flatten().map(at).collect()
    }

    /// Takes threads from `parallel`, such as [`Serial`](crate::Serial) or a rayon `ThreadPool`.
    #[must_use]
    pub fn with_parallel(mut self, parallel: impl Parallel + 'static) -> Self {
        self.parallel = Arc::new(parallel);
        self
    }

    /// Sets the least work worth handing to another thread, in bytes moved: 256 KiB by default.
    #[must_use]
    pub fn with_grain(mut self, bytes: usize) -> Self {
        self.grain = bytes.max(1);
        self
    }

    /// The name of the SIMD level, such as `avx2`.
    pub fn simd_level(&self) -> String {
        let debug = format!("{:?}", self.level).to_lowercase();
        debug.split('(').next().unwrap_or_default().to_owned()
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::detect()
    }
}

impl fmt::Debug for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cpu")
            .field("simd", &self.simd_level())
            .field("threads", &self.parallel.threads())
            .field("grain", &self.grain)
            .finish()
    }
}

impl Backend for Cpu {
    type Memory = Host;
    type Out<'a> = &'a mut dyn Sink;

    fn out<T: Element>(buffer: &mut Vec<T>) -> Self::Out<'_> {
        buffer
    }

    fn upload<T: Element>(&self, data: &[T]) -> Result<Vec<T>> {
        let mut copy = Vec::new();
        self.copy(data.array(), &mut copy)?;
        Ok(copy)
    }

    fn download<T: Element>(&self, buffer: &Vec<T>) -> Result<Vec<T>> {
        self.upload(buffer)
    }

    fn copy(&self, array: Array<'_>, out: Self::Out<'_>) -> Result<()> {
        Output::store(out, array.bytes())
    }
}
