//! Draws SVG that stands alone, legend included.

use std::{collections::BTreeSet, ops::Range};

use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::format::{emulator_note, tick};

/// Okabe and Ito's palette, which colour-blind readers can tell apart, and more.
const COLOURS: [RGBColor; 11] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(90, 90, 90),
    RGBColor(190, 190, 190),
    RGBColor(120, 70, 160),
    RGBColor(130, 80, 20),
    RGBColor(0, 0, 0),
];
const WIDTH: u32 = 480;
const PLOT_HEIGHT: u32 = 290;
const ROW: i32 = 18;
const FONT: (&str, u32) = ("sans-serif", 16);

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

#[derive(Default)]
pub(crate) struct Plot {
    pub x_title: String,
    pub y_title: String,
    /// When there are any, a point's `x` is an index into them.
    pub categories: Vec<String>,
    pub lines: Vec<Line>,
    /// A point's `x` is a percentile's number of nines.
    pub counts_nines: bool,
    /// A point's `y` is a power of ten.
    pub is_logarithmic: bool,
    pub shaded: Option<Range<f64>>,
    /// Stretches of `x` under a fault, each with its kind.
    pub faults: Vec<(String, Range<f64>)>,
}

pub(crate) struct Line {
    pub name: String,
    pub colour: usize,
    pub joined: bool,
    pub points: Vec<Point>,
    /// Those of the runs behind its points.
    pub emulators: BTreeSet<String>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Point {
    pub x: f64,
    pub y: f64,
    pub x_margin: f64,
    pub y_margin: f64,
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub lower_bound: bool,
    pub shared_cores: bool,
}

fn colour(index: usize) -> RGBColor {
    COLOURS[index % COLOURS.len()]
}

fn svg(size: (u32, u32), draw: impl FnOnce(Canvas) -> Drawn) -> String {
    let mut svg = String::new();
    // Drawing into a string does no I/O.
    _ = draw(SVGBackend::with_string(&mut svg, size).into_drawing_area());
    svg
}

fn write(canvas: &Canvas, text: &str, at: (i32, i32), side: HPos) -> Drawn {
    canvas.draw_text(
        text,
        &TextStyle::from(FONT).pos(Pos::new(side, VPos::Center)),
        at,
    )
}

/// The places of the entries of a legend that wraps at `width`, and its height.
fn legend_layout(names: &[&str], width: u32) -> (Vec<(i32, i32)>, u32) {
    let mut x = 12;
    let mut y = ROW / 2 + 2;
    let place = |name: &&str| {
        let length = 32 + 7 * name.chars().count() as i32;
        if x > 12 && x + length > width as i32 {
            x = 12;
            y += ROW;
        }
        x += length;
        (x - length, y)
    };
    (names.iter().map(place).collect(), (y + ROW / 2) as u32)
}

fn legend_entry(canvas: &Canvas, name: &str, index: usize, (x, y): (i32, i32)) -> Drawn {
    canvas.draw(&Rectangle::new(
        [(x, y - 5), (x + 12, y + 5)],
        colour(index).filled(),
    ))?;
    write(canvas, name, (x + 17, y), HPos::Left)
}

impl Plot {
    fn points(&self) -> impl Iterator<Item = &Point> {
        self.lines.iter().flat_map(|line| &line.points)
    }

    pub fn is_empty(&self) -> bool {
        self.points().next().is_none()
    }

    pub fn svg(&self) -> String {
        let mut names: Vec<_> = self.lines.iter().map(|line| line.name.as_str()).collect();
        let kinds = BTreeSet::from_iter(self.faults.iter().map(|(kind, _)| kind.as_str()));
        let faults = format!("red: {}", Vec::from_iter(kinds).join(", "));
        names.extend((!self.faults.is_empty()).then_some(faults.as_str()));
        let marks = || self.points().filter_map(|point| point.mark);
        names.extend(
            marks()
                .any(|mark| mark.lower_bound)
                .then_some("▲ lower bound"),
        );
        names.extend(
            marks()
                .any(|mark| mark.shared_cores)
                .then_some("hollow: host saturated"),
        );
        let emulators = emulator_note(
            &self
                .lines
                .iter()
                .flat_map(|line| line.emulators.clone())
                .collect(),
        );
        names.extend(emulators.as_deref());
        let (places, legend_height) = legend_layout(&names, WIDTH);
        svg((WIDTH, PLOT_HEIGHT + legend_height), |canvas| {
            for (index, (name, place)) in names.iter().zip(places).enumerate() {
                match self.lines.get(index) {
                    Some(line) => legend_entry(&canvas, name, line.colour, place)?,
                    None => write(&canvas, name, place, HPos::Left)?,
                }
            }
            self.draw(&canvas.split_vertically(legend_height).1)
        })
    }

    fn draw(&self, canvas: &Canvas) -> Drawn {
        // One wide interval must not flatten every line, so it may run off the plot.
        let reach = |of: fn(&Point) -> (f64, f64)| {
            let highest = self.points().map(|point| of(point).0).fold(0.0, f64::max);
            let widest = self
                .points()
                .map(|point| of(point).0 + of(point).1)
                .fold(0.0, f64::max);
            if highest > 0.0 {
                1.07 * widest.min(1.5 * highest).min(1e300)
            } else {
                1.0
            }
        };
        let right = reach(|point| (point.x, point.x_margin));
        let top = reach(|point| (point.y, point.y_margin));
        let x_range = if self.categories.is_empty() {
            0.0..right
        } else {
            -0.5..self.categories.len() as f64 - 0.5
        };
        let mut builder = ChartBuilder::on(canvas);
        builder
            .margin(8)
            .margin_right(22)
            .x_label_area_size(42)
            .y_label_area_size(72);
        let mut chart = builder.build_cartesian_2d(x_range, 0.0..top)?;
        let x_label = |x: &f64| match self.categories.as_slice() {
            [] if self.counts_nines => {
                format!(
                    "{:.*}%",
                    (x.ceil() as usize).saturating_sub(2),
                    100.0 - 10f64.powf(2.0 - x)
                )
            }
            [] => tick(*x),
            names => names
                .get(x.round() as usize)
                .filter(|_| (x - x.round()).abs() < 1e-6)
                .cloned()
                .unwrap_or_default(),
        };
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(&self.x_title)
            .y_desc(&self.y_title)
            .label_style(FONT)
            .axis_desc_style(FONT);
        mesh.x_labels(
            self.categories
                .len()
                .clamp(if self.categories.is_empty() { 7 } else { 1 }, 12),
        )
        .y_labels(7);
        let y_label = |y: &f64| {
            tick(if self.is_logarithmic {
                10f64.powf(*y)
            } else {
                *y
            })
        };
        mesh.x_label_formatter(&x_label).y_label_formatter(&y_label);
        mesh.disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(RGBColor(225, 225, 225))
            .draw()?;
        if let Some(span) = &self.shaded {
            chart.draw_series([Rectangle::new(
                [(span.start, 0.0), (span.end, top)],
                BLACK.mix(0.05).filled(),
            )])?;
        }
        for (_, span) in self.faults.iter().filter(|(_, span)| span.start < right) {
            let band = Rectangle::new(
                [(span.start, 0.0), (span.end.min(right), top)],
                RED.mix(0.1).filled(),
            );
            chart.draw_series([band])?;
            chart.draw_series([PathElement::new(
                [(span.start, 0.0), (span.start, top)],
                RED.mix(0.6),
            )])?;
        }
        for line in &self.lines {
            let ink = colour(line.colour);
            if line.joined {
                chart.draw_series(LineSeries::new(
                    line.points.iter().map(|it| (it.x, it.y)),
                    ink.stroke_width(2),
                ))?;
            }
            for (
                Point {
                    x,
                    y,
                    x_margin,
                    y_margin,
                    ..
                },
                mark,
            ) in line.points.iter().filter_map(|it| Some((*it, it.mark?)))
            {
                let upright = vec![(x, (y - y_margin).max(0.0)), (x, (y + y_margin).min(top))];
                let level = vec![((x - x_margin).max(0.0).min(x), y), (x + x_margin, y)];
                let caps = upright
                    .iter()
                    .filter(|(_, end)| y_margin > 0.0 && *end > 0.0 && *end < top);
                chart.draw_series(caps.map(|end| {
                    EmptyElement::at(*end) + PathElement::new([(-4, 0), (4, 0)], ink)
                }))?;
                chart.draw_series([upright, level].map(|bar| PathElement::new(bar, ink)))?;
                let layers = [(5, ink), (3, if mark.shared_cores { WHITE } else { ink })];
                if mark.lower_bound {
                    chart.draw_series(layers.map(|(size, fill)| {
                        TriangleMarker::new((x, y), 2 * size - 3, fill.filled())
                    }))?;
                } else {
                    chart.draw_series(
                        layers.map(|(size, fill)| Circle::new((x, y), size, fill.filled())),
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// A bar for each row, split into `parts`, with `total` written at its end. `note` ends the legend.
pub(crate) fn stacked_bars(
    parts: &[&str],
    rows: &[(String, Vec<f64>)],
    note: Option<&str>,
    total: impl Fn(f64) -> String,
) -> String {
    const BARS_WIDTH: u32 = 2 * WIDTH;
    let legend: Vec<_> = parts.iter().copied().chain(note).collect();
    let (places, legend_height) = legend_layout(&legend, BARS_WIDTH);
    let left = (20
        + 7 * rows
            .iter()
            .map(|(name, _)| name.chars().count())
            .max()
            .unwrap_or(0) as i32)
        .min(560);
    let longest = rows
        .iter()
        .map(|(_, values)| values.iter().sum())
        .fold(f64::MIN_POSITIVE, f64::max);
    let scale = f64::from(BARS_WIDTH as i32 - left - 110) / longest;
    svg(
        (BARS_WIDTH, legend_height + 12 + 22 * rows.len() as u32),
        |canvas| {
            for (index, (name, place)) in legend.iter().zip(places).enumerate() {
                if index < parts.len() {
                    legend_entry(&canvas, name, index, place)?;
                } else {
                    write(&canvas, name, place, HPos::Left)?;
                }
            }
            for ((name, values), y) in rows.iter().zip((legend_height as i32 + 20..).step_by(22)) {
                write(&canvas, name, (left - 8, y), HPos::Right)?;
                let (mut sum, at) = (0.0, |sum: f64| left + (sum * scale) as i32);
                for (index, value) in values.iter().enumerate().filter(|(_, value)| **value > 0.0) {
                    canvas.draw(&Rectangle::new(
                        [(at(sum), y - 8), (at(sum + value), y + 8)],
                        colour(index).filled(),
                    ))?;
                    sum += value;
                }
                write(&canvas, &total(sum), (at(sum) + 8, y), HPos::Left)?;
            }
            Ok(())
        },
    )
}
