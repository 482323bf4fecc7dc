//! How series are told apart: by colour, and also by marker, dashes and hatching.

use serde::Serialize;

/// After Okabe and Ito's palette, which colour-blind readers can tell apart. Each has a lighter
/// shade for dark pages.
const COLOURS: [(&str, &str); 8] = [
    ("#0072b2", "#4ba3e3"),
    ("#d55e00", "#f58a3c"),
    ("#009e73", "#2fc79b"),
    ("#cc79a7", "#e39ac3"),
    ("#e69f00", "#f2c14e"),
    ("#56b4e9", "#a3d9f7"),
    ("#6b6b6b", "#a8a8a8"),
    ("#7846a0", "#b08ad6"),
];
/// SVG paths round the origin: a circle, a square, a triangle, a diamond, a triangle on its tip, a
/// cross and an hourglass.
const MARKERS: [&str; 7] = [
    "M-4.5 0A4.5 4.5 0 0 0 4.5 0A4.5 4.5 0 0 0 -4.5 0Z",
    "M-4 -4H4V4H-4Z",
    "M0 -5L5 4H-5Z",
    "M0 -5.5L5.5 0L0 5.5L-5.5 0Z",
    "M0 5L5 -4H-5Z",
    "M-2 -5H2V-2H5V2H2V5H-2V2H-5V-2H-2Z",
    "M-4.5 -4.5H4.5L-4.5 4.5H4.5Z",
];
const DASHES: [&[u8]; 5] = [&[], &[7, 3], &[2, 3], &[9, 3, 2, 3], &[13, 5]];
/// The angle of the stripes in a bar, in degrees.
const HATCHES: [Option<i16>; 5] = [None, Some(45), Some(90), Some(-45), Some(0)];
/// Further series repeat the styles.
const COUNT: usize = 40;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Style {
    pub colour: &'static str,
    pub dark_colour: &'static str,
    pub marker: &'static str,
    pub dashes: &'static [u8],
    pub hatch: Option<i16>,
}

impl Style {
    pub fn of(series: usize) -> Self {
        let index = series % COUNT;
        let (colour, dark_colour) = COLOURS[index % COLOURS.len()];
        Self {
            colour,
            dark_colour,
            marker: MARKERS[index % MARKERS.len()],
            dashes: DASHES[index % DASHES.len()],
            hatch: HATCHES[index % HATCHES.len()],
        }
    }
}

pub(crate) fn styles() -> Vec<Style> {
    (0..COUNT).map(Style::of).collect()
}
