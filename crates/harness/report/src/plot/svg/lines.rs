//! Draws lines and dots between two axes.

use maud::{Markup, html};

use super::{
    FAINT_INK, GRID, LINE_HEIGHT, MARGIN, Sheet, WIDTH, px, ruler::Ruler, translate, width, wrap,
};
use crate::plot::{Line, Lines, Point, Scale, Stroke, extent, style::Style};

const HEIGHT: f64 = 280.0;
const MARKERS_ON_A_CURVE: usize = 8;

pub(super) fn draw(sheet: &mut Sheet, plot: &Lines) {
    if plot.y.scale != Scale::Named {
        sheet.legend(plot.lines.iter().map(|line| (&line.name, sample(line))));
    }
    sheet.paragraph(&plot.y.title, "normal", FAINT_INK);
    let top = sheet.top + 10.0;
    let bottom = top + HEIGHT.max(22.0 * plot.y.names.len() as f64);
    let ys: Vec<_> = plot.points().map(|it| (it.y, it.y_margin)).collect();
    // Names read downwards.
    let y = match plot.y.scale {
        Scale::Named => Ruler::new(&plot.y, &ys, (top, bottom)),
        _ => Ruler::new(&plot.y, &ys, (bottom, top)),
    };
    let (_, widest) = extent(y.ticks.iter().map(|(_, label)| width(label)));
    let left = MARGIN + widest.min(WIDTH / 2.0) + 8.0;
    let right = WIDTH - MARGIN - 24.0;
    let xs: Vec<_> = plot.points().map(|it| (it.x, it.x_margin)).collect();
    let x = Ruler::new(&plot.x, &xs, (left, right));

    for band in &plot.bands {
        let [start, end] = [band.start, band.end].map(|it| x.pixel(it));
        let colour = if band.is_fault { "#d1242f" } else { "#808080" };
        sheet.add(html! {
            rect x=(px(start)) y=(top) width=(px((end - start).max(0.0))) height=(bottom - top)
                fill=(colour) opacity="0.13" {}
        });
    }
    for (value, label) in &y.ticks {
        let level = y.pixel(*value);
        sheet.rule((left, level), (right, level), GRID);
        sheet.text(label, left - 8.0, level, "end");
    }
    sheet.rule((left, bottom), (right, bottom), FAINT_INK);
    sheet.top = bottom;
    for (value, label) in &x.ticks {
        let at = x.pixel(*value);
        sheet.rule((at, bottom), (at, bottom + 4.0), FAINT_INK);
        let mut level = bottom;
        for line in wrap(label, (right - left) / x.ticks.len() as f64) {
            level += LINE_HEIGHT;
            sheet.text(&line, at, level, "middle");
        }
        sheet.top = sheet.top.max(level);
    }
    let middle = (left + right) / 2.0;
    sheet.text(&plot.x.title, middle, sheet.top + 18.0, "middle");
    sheet.top += 32.0;
    for line in &plot.lines {
        draw_line(sheet, line, &x, &y);
    }
}

fn draw_line(sheet: &mut Sheet, line: &Line, x: &Ruler, y: &Ruler) {
    let style = Style::of(line.style);
    let place = |point: &Point| (x.pixel(point.x), y.pixel(point.y));
    if line.stroke != Stroke::Dots {
        sheet.add(polyline(style, line.points.iter().map(place)));
    }
    let step = match line.stroke {
        Stroke::Curve => line.points.len().div_ceil(MARKERS_ON_A_CURVE).max(1),
        _ => 1,
    };
    // Curves that lie on each other have their markers in different places.
    for point in line.points.iter().skip(line.style % step).step_by(step) {
        let (across, level) = place(point);
        if point.x_margin > 0.0 {
            let [low, high] = [-1.0, 1.0].map(|side| x.pixel(point.x + side * point.x_margin));
            sheet.rule((low, level), (high, level), style.colour);
        }
        if point.y_margin > 0.0 {
            let [low, high] = [-1.0, 1.0].map(|side| y.pixel(point.y + side * point.y_margin));
            sheet.rule((across, low), (across, high), style.colour);
        }
        sheet.add(html! {
            path d=(style.marker) transform=(translate(across, level)) fill=(style.colour) {}
        });
        if !point.mark.is_empty() {
            sheet.text(point.mark, across + 7.0, level - 7.0, "start");
        }
    }
}

fn polyline(style: Style, points: impl Iterator<Item = (f64, f64)>) -> Markup {
    let points: Vec<_> = points
        .map(|(x, y)| format!("{},{}", px(x), px(y)))
        .collect();
    let dashes: Vec<_> = style.dashes.iter().map(u8::to_string).collect();
    let dashes = (!dashes.is_empty()).then(|| dashes.join(" "));
    html! {
        polyline points=(points.join(" ")) fill="none" stroke=(style.colour) stroke-width="1.8"
            stroke-dasharray=[dashes] {}
    }
}

fn sample(line: &Line) -> Markup {
    let style = Style::of(line.style);
    html! {
        @if line.stroke != Stroke::Dots { (polyline(style, [(-14.0, 0.0), (14.0, 0.0)].into_iter())) }
        path d=(style.marker) fill=(style.colour) {}
    }
}
