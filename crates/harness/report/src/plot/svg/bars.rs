//! Draws bars.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{GRID, INK, LINE_HEIGHT, MARGIN, Sheet, WIDTH, px, ruler::Ruler, width, wrap};
use crate::plot::{Axis, Bars, Row, extent, style::Style};

/// Labels and texts wrap beyond this width.
const MAX_TEXT_WIDTH: f64 = 220.0;
const THICKNESS: f64 = 14.0;

pub(super) fn draw(sheet: &mut Sheet, bars: &Bars) {
    let own_styles = bars.rows.iter().map(|row| row.style);
    for style in BTreeSet::from_iter(own_styles.chain(0..bars.parts.len())) {
        sheet.add(pattern(style));
    }
    if !bars.parts.is_empty() {
        let samples = (0..).map(|part| bar(part, -12.0, 12.0, 0.0));
        sheet.legend(bars.parts.iter().zip(samples));
    }
    let widest = |text: fn(&Row) -> &str| {
        let (_, most) = extent(bars.rows.iter().map(|row| width(text(row))));
        most.min(MAX_TEXT_WIDTH) + 10.0
    };
    let left = MARGIN + widest(|row| &row.label);
    let right = WIDTH - MARGIN - widest(|row| &row.text);
    let total = |row: &Row| (row.values.iter().sum(), row.margin);
    let totals: Vec<_> = bars.rows.iter().map(total).collect();
    let ruler = Ruler::new(&Axis::default(), &totals, (left, right));

    let mut heading = "";
    for row in &bars.rows {
        if row.heading != heading {
            heading = &row.heading;
            sheet.top += 4.0;
            sheet.paragraph(heading, "bold", INK);
        }
        draw_row(sheet, row, bars.parts.is_empty(), &ruler);
    }
    let mut free_from = 0.0;
    for (value, label) in &ruler.ticks {
        let x = ruler.pixel(*value);
        if x - width(label) / 2.0 > free_from {
            sheet.text(label, x, sheet.top + 10.0, "middle");
            free_from = x + width(label) / 2.0 + 4.0;
        }
    }
    sheet.text(bars.unit, (left + right) / 2.0, sheet.top + 26.0, "middle");
    sheet.top += 40.0;
}

fn draw_row(sheet: &mut Sheet, row: &Row, has_own_style: bool, ruler: &Ruler) {
    let [label, text] = [&row.label, &row.text].map(|it| wrap(it, MAX_TEXT_WIDTH + 1.0));
    let height = LINE_HEIGHT * label.len().max(text.len()).max(1) as f64 + 6.0;
    let y = sheet.top + height / 2.0;
    for (value, _) in &ruler.ticks {
        let x = ruler.pixel(*value);
        sheet.rule((x, sheet.top), (x, sheet.top + height), GRID);
    }
    let mut sum = 0.0;
    for (part, value) in row.values.iter().enumerate() {
        let style = if has_own_style { row.style } else { part };
        sheet.add(bar(style, ruler.pixel(sum), ruler.pixel(sum + value), y));
        sum += value;
    }
    let [low, high] = [sum - row.margin, sum + row.margin].map(|end| ruler.pixel(end));
    if row.margin > 0.0 {
        sheet.rule((low, y), (high, y), INK);
        for x in [low, high] {
            sheet.rule((x, y - 4.0), (x, y + 4.0), INK);
        }
    }
    let left = ruler.pixel(0.0);
    for (lines, x, anchor) in [(label, left - 8.0, "end"), (text, high + 8.0, "start")] {
        let first = y - LINE_HEIGHT * (lines.len() as f64 - 1.0) / 2.0;
        for (index, line) in lines.iter().enumerate() {
            sheet.text(line, x, first + LINE_HEIGHT * index as f64, anchor);
        }
    }
    sheet.top += height;
}

fn bar(style: usize, left: f64, right: f64, y: f64) -> Markup {
    html! {
        rect x=(px(left)) y=(px(y - THICKNESS / 2.0)) width=(px(right - left)) height=(THICKNESS)
            fill={ "url(#style" (style) ")" } {}
    }
}

fn pattern(index: usize) -> Markup {
    let Style { colour, hatch, .. } = Style::of(index);
    html! {
        pattern id={ "style" (index) } width="6" height="6" patternUnits="userSpaceOnUse"
            patternTransform={ "rotate(" (-hatch.unwrap_or(0)) ")" } {
            rect width="6" height="6" fill=(colour) {}
            @if hatch.is_some() { rect width="6" height="1.5" fill="white" opacity="0.45" {} }
        }
    }
}
