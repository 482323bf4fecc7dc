//! Draws a plot as an SVG file that stands alone, with its title, legend and notes.

mod bars;
mod lines;
mod ruler;

use maud::{Markup, PreEscaped, html};

use super::{Plot, Shape};
use crate::format::printable;

const WIDTH: f64 = 720.0;
const MARGIN: f64 = 12.0;
const LINE_HEIGHT: f64 = 16.0;
/// No font is at hand to measure, so this is a generous mean for 12 px.
const CHARACTER_WIDTH: f64 = 6.8;
const INK: &str = "#1b1f24";
const FAINT_INK: &str = "#59636e";
const GRID: &str = "#e1e4e8";

/// A drawing that grows downwards.
struct Sheet {
    markup: String,
    /// Where the next part goes.
    top: f64,
}

impl Plot {
    pub fn svg(&self) -> String {
        let mut sheet = Sheet {
            markup: String::new(),
            top: MARGIN,
        };
        sheet.paragraph(&self.title, "bold", INK);
        sheet.top += 6.0;
        match &self.shape {
            Shape::Bars(bars) => bars::draw(&mut sheet, bars),
            Shape::Lines(lines) => lines::draw(&mut sheet, lines),
        }
        sheet.paragraph(&self.notes.join(" · "), "normal", FAINT_INK);
        let height = (sheet.top + MARGIN).ceil();
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(height)
                viewBox={ "0 0 " (WIDTH) " " (height) }
                font-family="Helvetica, Arial, sans-serif" font-size="12" fill=(INK) {
                title { (self.title) }
                rect width="100%" height="100%" fill="white" {}
                (PreEscaped(sheet.markup))
            }
        };
        // XML has no way to write most control characters.
        printable(&svg.into_string()) + "\n"
    }
}

impl Sheet {
    fn add(&mut self, markup: Markup) {
        self.markup += &markup.into_string();
    }

    /// One line, whose middle is at `y`. `anchor` is `start`, `middle` or `end`.
    fn text(&mut self, text: &str, x: f64, y: f64, anchor: &str) {
        self.add(html! { text x=(px(x)) y=(px(y + 4.0)) text-anchor=(anchor) { (text) } });
    }

    fn rule(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) {
        self.add(html! {
            line x1=(px(x1)) y1=(px(y1)) x2=(px(x2)) y2=(px(y2)) stroke=(colour) {}
        });
    }

    fn paragraph(&mut self, text: &str, weight: &str, colour: &str) {
        for line in wrap(text, WIDTH - 2.0 * MARGIN) {
            let y = px(self.top + 12.0);
            self.add(html! { text x=(MARGIN) y=(y) font-weight=(weight) fill=(colour) { (line) } });
            self.top += LINE_HEIGHT;
        }
    }

    /// Each entry is a name, and a sample that is drawn round the origin.
    fn legend<'a>(&mut self, entries: impl Iterator<Item = (&'a String, Markup)>) {
        let mut x = MARGIN;
        for (name, sample) in entries {
            let length = 46.0 + width(name);
            if x > MARGIN && x + length > WIDTH {
                x = MARGIN;
                self.top += LINE_HEIGHT + 2.0;
            }
            let y = self.top + LINE_HEIGHT / 2.0;
            self.add(html! { g transform=(translate(x + 14.0, y)) { (sample) } });
            self.text(name, x + 33.0, y, "start");
            x += length;
        }
        self.top += LINE_HEIGHT + 10.0;
    }
}

fn px(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}

fn translate(x: f64, y: f64) -> String {
    format!("translate({} {})", px(x), px(y))
}

fn width(text: &str) -> f64 {
    CHARACTER_WIDTH * text.chars().count() as f64
}

/// Breaks `text` between words, and within a word that is too long by itself.
fn wrap(text: &str, room: f64) -> Vec<String> {
    let most = ((room / CHARACTER_WIDTH) as usize).max(1);
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        for piece in Vec::from_iter(word.chars()).chunks(most) {
            match lines.last_mut() {
                Some(line) if line.chars().count() + piece.len() < most => {
                    line.push(' ');
                    line.extend(piece);
                }
                _ => lines.push(String::from_iter(piece)),
            }
        }
    }
    lines
}
