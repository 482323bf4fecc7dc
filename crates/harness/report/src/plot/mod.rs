//! The description of a plot. The page's script and [`svg`] both draw from it, and `web/types.d.ts`
//! declares the same types for the script.

mod style;
mod svg;

use serde::{Serialize, Serializer};
pub(crate) use style::styles;

/// Values that span more than this factor get a logarithmic axis.
const WIDEST_LINEAR_SPAN: f64 = 50.0;

/// A place on the page that shows one of its views.
#[derive(Serialize)]
pub(crate) struct Panel {
    pub id: &'static str,
    /// The label of each menu by which a view is chosen.
    pub menus: Vec<&'static str>,
    pub views: Vec<View>,
}

#[derive(Serialize)]
pub(crate) struct View {
    /// An entry of each menu.
    pub choices: Vec<String>,
    pub plots: Vec<Plot>,
}

impl Panel {
    /// Leaves out the plots that have nothing to show, and the views that have no other.
    pub fn new(id: &'static str, menus: &[&'static str], mut views: Vec<View>) -> Self {
        for view in &mut views {
            view.plots.retain(|plot| !plot.is_empty());
        }
        views.retain(|view| !view.plots.is_empty());
        let menus = menus.into();
        Self { id, menus, views }
    }

    pub fn of(id: &'static str, plots: Vec<Plot>) -> Self {
        let choices = Vec::new();
        Self::new(id, &[], vec![View { choices, plots }])
    }

    pub fn plots(&self) -> impl Iterator<Item = &Plot> {
        self.views.iter().flat_map(|view| &view.plots)
    }
}

#[derive(Serialize)]
pub(crate) struct Plot {
    pub title: String,
    /// What must travel with the picture, such as the emulator and the meaning of marks.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub(crate) enum Shape {
    Bars(Bars),
    Lines(Lines),
}

impl Plot {
    pub fn is_empty(&self) -> bool {
        match &self.shape {
            Shape::Bars(bars) => bars.rows.is_empty(),
            Shape::Lines(lines) => lines.points().next().is_none(),
        }
    }
}

/// Horizontal bars from zero.
#[derive(Serialize)]
pub(crate) struct Bars {
    pub unit: &'static str,
    /// What each bar is split into. Without parts, a bar has one value and its own style.
    pub parts: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub(crate) struct Row {
    /// Written once above the rows that follow each other with it.
    pub heading: String,
    pub label: String,
    /// The cell whose filter hides it.
    pub setting: Option<usize>,
    pub style: usize,
    #[serde(serialize_with = "all_rounded")]
    pub values: Vec<f64>,
    /// Half of the 95% interval.
    #[serde(serialize_with = "rounded")]
    pub margin: f64,
    /// Written at the end of the bar.
    pub text: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Lines {
    pub x: Axis,
    pub y: Axis,
    pub lines: Vec<Line>,
    pub bands: Vec<Band>,
    /// Whether `x` is time, in which the page can zoom.
    pub is_timeline: bool,
}

impl Lines {
    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.lines.iter().flat_map(|line| &line.points)
    }
}

#[derive(Default, Serialize)]
pub(crate) struct Axis {
    pub title: String,
    pub scale: Scale,
    /// With [`Scale::Named`], the name of each whole number from 0.
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Scale {
    /// From zero.
    #[default]
    Linear,
    Log,
    Named,
    /// A percentile's number of nines: 2 is 99%.
    Nines,
}

impl Axis {
    pub fn linear(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }

    pub fn named(title: impl Into<String>, names: Vec<String>) -> Self {
        Self {
            title: title.into(),
            scale: Scale::Named,
            names,
        }
    }

    /// Linear, unless that would press the smaller of `values` flat.
    pub fn fitting(title: String, values: impl Iterator<Item = f64>) -> Self {
        let (least, most) = extent(values);
        if least > 0.0 && most > WIDEST_LINEAR_SPAN * least {
            Self {
                scale: Scale::Log,
                ..Self::linear(title + ", log scale")
            }
        } else {
            Self::linear(title)
        }
    }
}

/// The least and the greatest of `values`.
pub(crate) fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let widen = |(least, most): (f64, f64), value| (least.min(value), most.max(value));
    values.fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

#[derive(Serialize)]
pub(crate) struct Line {
    pub name: String,
    pub style: usize,
    pub stroke: Stroke,
    /// The cell of all its points, where they have only one.
    pub setting: Option<usize>,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stroke {
    /// A marker for each point.
    Dots,
    /// The same, joined.
    Joined,
    /// Many samples, with a marker now and then.
    Curve,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Point {
    #[serde(serialize_with = "rounded")]
    pub x: f64,
    #[serde(serialize_with = "rounded")]
    pub y: f64,
    /// Half of the 95% interval in each direction.
    #[serde(serialize_with = "rounded", skip_serializing_if = "is_zero")]
    pub x_margin: f64,
    #[serde(serialize_with = "rounded", skip_serializing_if = "is_zero")]
    pub y_margin: f64,
    /// Written beside it: `≥` or `*`, as in the tables.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub mark: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<usize>,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self {
            x,
            y,
            ..Self::default()
        }
    }
}

/// A shaded stretch of `x`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Band {
    pub start: f64,
    pub end: f64,
    pub is_fault: bool,
}

fn is_zero(value: &f64) -> bool {
    *value == 0.0
}

/// Four digits and at least one decimal, since further digits would make up half of the page.
fn round(value: f64) -> f64 {
    let scale = 10f64.powf((3.0 - value.abs().log10().floor()).clamp(1.0, 9.0));
    (value * scale).round() / scale
}

fn rounded<S: Serializer>(value: &f64, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_f64(round(*value))
}

fn all_rounded<S: Serializer>(values: &[f64], output: S) -> Result<S::Ok, S::Error> {
    output.collect_seq(values.iter().copied().map(round))
}
