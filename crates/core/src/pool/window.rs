//! The pooling window, and how it slides along one axis.

use crate::{Constraint, Error, Result, check};

/// The largest kernel size, stride and dilation.
pub const MAX_WINDOW: usize = i32::MAX as usize;

/// A pooling window over the last `N` axes of an array: 1 for sequences, 2 for images.
///
/// ```
/// # use serrate_core::pool::Window;
/// let window = Window::new([3, 3]).stride([2, 2]).padding([1, 1]);
/// assert_eq!(window.output_size([112, 112])?, [56, 56]);
/// assert_eq!(window.ceil_mode().output_size([112, 112])?, [57, 57]);
/// # Ok::<(), serrate_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window<const N: usize> {
    kernel_size: [usize; N],
    stride: [usize; N],
    padding: [usize; N],
    dilation: [usize; N],
    ceil_mode: bool,
}

impl<const N: usize> Window<N> {
    /// Windows of `kernel_size` taps, side by side, without padding.
    pub fn new(kernel_size: [usize; N]) -> Self {
        const { assert!(N == 1 || N == 2, "a window has one axis or two") };
        Self {
            kernel_size,
            stride: kernel_size,
            padding: [0; N],
            dilation: [1; N],
            ceil_mode: false,
        }
    }

    /// Reads PyTorch's arguments. A list of one entry serves every axis, and an empty `stride`
    /// means the kernel size.
    pub fn from_lists(
        kernel_size: &[i64],
        stride: &[i64],
        padding: &[i64],
        dilation: &[i64],
    ) -> Result<Self> {
        let stride = if stride.is_empty() { kernel_size } else { stride };
        Ok(Self::new(per_axis("kernel_size", kernel_size)?)
            .stride(per_axis("stride", stride)?)
            .padding(per_axis("padding", padding)?)
            .dilation(per_axis("dilation", dilation)?))
    }

    /// Sets the distance between windows.
    #[must_use]
    pub fn stride(self, stride: [usize; N]) -> Self {
        Self { stride, ..self }
    }

    /// Sets how far windows may hang over each edge: half the kernel size at most.
    #[must_use]
    pub fn padding(self, padding: [usize; N]) -> Self {
        Self { padding, ..self }
    }

    /// Sets the distance between the taps of a window.
    #[must_use]
    pub fn dilation(self, dilation: [usize; N]) -> Self {
        Self { dilation, ..self }
    }

    /// Keeps a last window that runs past the padding, if it starts before the input ends.
    #[must_use]
    pub fn ceil_mode(self) -> Self {
        Self { ceil_mode: true, ..self }
    }

    /// The number of windows along each axis of an `input` of this size.
    pub fn output_size(&self, input: [usize; N]) -> Result<[usize; N]> {
        Ok(self.axes(input)?.map(|axis| axis.output))
    }

    /// Checks the window, and slides it along each axis.
    pub(super) fn axes(&self, input: [usize; N]) -> Result<[Axis; N]> {
        let mut axes = [Axis::UNIT; N];
        for (i, axis) in axes.iter_mut().enumerate() {
            *axis = self.axis(i, input[i]).map_err(|error| error.at(i))?;
        }
        Ok(axes)
    }

    fn axis(&self, i: usize, input: usize) -> Result<Axis> {
        let kernel = positive("kernel_size", self.kernel_size[i])?;
        let stride = positive("stride", self.stride[i])?;
        let dilation = positive("dilation", self.dilation[i])?;
        let padding = self.padding[i];
        if padding > kernel / 2 {
            let requirement = format!("be at most {}, half the kernel size", kernel / 2);
            return Err(Error::new(Constraint::InRange, "padding", padding, requirement));
        }

        let [n, k, s, p, d] = [input, kernel, stride, padding, dilation].map(|size| size as i128);
        // ANCHOR: output_size
        let span = d * (k - 1) + 1;
        let room = n + 2 * p + if self.ceil_mode { s - 1 } else { 0 };
        let mut windows = (room - span).div_euclid(s) + 1;
        if self.ceil_mode && (windows - 1) * s >= n + p {
            windows -= 1;
        }
        // ANCHOR_END: output_size
        if windows < 1 {
            let requirement =
                format!("span at most {room} positions, not {span}, to fit the input");
            return Err(Error::new(Constraint::Consistent, "kernel_size", kernel, requirement));
        }
        let output = usize::try_from(windows).map_err(|_| Error::allocation("output", windows))?;
        Ok(Axis { input, output, kernel, stride, padding, dilation })
    }
}

fn per_axis<const N: usize>(argument: &'static str, list: &[i64]) -> Result<[usize; N]> {
    if list.len() != 1 {
        let reason = if N == 1 { "for the one axis" } else { "one per axis, or 1 for both" };
        check::count(argument, list.len(), N, reason)?;
    }
    let mut sizes = [0; N];
    for (i, (size, &entry)) in sizes.iter_mut().zip(list.iter().cycle()).enumerate() {
        *size = check::non_negative(argument, entry).map_err(|error| error.at(i))?;
    }
    Ok(sizes)
}

fn positive(argument: &'static str, size: usize) -> Result<usize> {
    if !(1..=MAX_WINDOW).contains(&size) {
        let requirement = format!("be in 1..={MAX_WINDOW}");
        return Err(Error::new(Constraint::InRange, argument, size, requirement));
    }
    Ok(size)
}

/// A checked window along one axis of known size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Axis {
    /// Positions in the input.
    pub input: usize,
    /// Windows, and so positions in the output.
    pub output: usize,
    /// Taps in a window.
    pub kernel: usize,
    /// The distance between windows.
    pub stride: usize,
    /// How far before the input the first window starts.
    pub padding: usize,
    /// The distance between taps.
    pub dilation: usize,
}

/// The taps of one window that fall inside the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taps {
    /// The position of the first; 0 if there is none.
    pub first: usize,
    /// How many there are, a dilation apart.
    pub count: usize,
}

impl Axis {
    /// One position, left as it is: the rows of a sequence.
    pub const UNIT: Self =
        Self { input: 1, output: 1, kernel: 1, stride: 1, padding: 0, dilation: 1 };

    /// The position of the first tap of `window`, which is negative in the leading padding.
    #[inline]
    pub fn start(&self, window: usize) -> i64 {
        window as i64 * self.stride as i64 - self.padding as i64
    }

    /// How many taps of `window` lie before `position`.
    #[inline]
    pub fn taps_before(&self, window: usize, position: usize) -> usize {
        let distance = (position as i64 - self.start(window)).max(0) as u64;
        distance.div_ceil(self.dilation as u64).min(self.kernel as u64) as usize
    }

    /// The taps of `window` that fall inside the input.
    #[inline]
    pub fn taps(&self, window: usize) -> Taps {
        let skipped = self.taps_before(window, 0);
        let count = self.taps_before(window, self.input) - skipped;
        let first = self.start(window) + skipped as i64 * self.dilation as i64;
        Taps { first: if count == 0 { 0 } else { first as usize }, count }
    }

    /// The positions of [`taps`](Self::taps).
    pub fn positions(&self, window: usize) -> impl Iterator<Item = usize> + use<> {
        let (Taps { first, count }, dilation) = (self.taps(window), self.dilation);
        (0..count).map(move |tap| first + tap * dilation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every small window, against windows that are slid and clipped one tap at a time.
    #[test]
    fn sizes_and_taps_match_sliding_by_hand() {
        for (n, k, s, p, d, ceil) in ndarray::indices((9, 6, 4, 4, 3, 2)) {
            let (n, k, s, d) = (n + 1, k + 1, s + 1, d + 1);
            let window = Window::new([k]).stride([s]).padding([p]).dilation([d]);
            let window = if ceil == 1 { window.ceil_mode() } else { window };
            // Positions count from the start of the padding.
            let fits = |start: &usize| match ceil {
                0 => start + d * (k - 1) < n + 2 * p,
                _ => start + d * (k - 1) + 1 < n + 2 * p + s && *start < n + p,
            };
            let starts: Vec<_> = (0..).step_by(s).take_while(fits).collect();
            let Ok([axis]) = window.axes([n]) else {
                assert!(p > k / 2 || starts.is_empty(), "{window:?} on {n}");
                continue;
            };
            assert_eq!(axis.output, starts.len(), "{window:?} on {n}");
            for (i, start) in starts.into_iter().enumerate() {
                let taps = (0..k).filter_map(|tap| (start + tap * d).checked_sub(p));
                assert!(axis.positions(i).eq(taps.filter(|&at| at < n)), "{axis:?}, window {i}");
            }
        }
    }
}
