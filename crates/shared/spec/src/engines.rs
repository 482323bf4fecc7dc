//! The engines that come with an adapter, and which settings an engine must honour.

use serde_json::{Value, json};

use crate::{
    SchemeName, Spec,
    settings::{below, leaves},
};

/// The name of our own validator.
pub const OURS: &str = "quorumbench";

/// The sections that say how a validator works inside. They describe ours, so another engine has
/// only the fields that it declares.
pub const INNER_SECTIONS: [&str; 4] = ["protocol", "signatures", "transport", "storage"];
/// The fields on which the other defaults of their section depend.
const SELECTORS: [&str; 3] = ["protocol.name", "signatures.scheme", "transport.name"];

/// Someone else's engine for which quorumbench has an adapter.
pub struct ShippedEngine {
    /// Also the make target that installs it.
    pub name: &'static str,
    /// What the adapter looks for on `PATH`.
    pub program: &'static str,
    pub protocol: &'static str,
    pub honours: &'static [&'static str],
    pub schemes: &'static [SchemeName],
    /// The values of `settings.preset`. The first is the default.
    pub presets: &'static [&'static str],
    /// What its figures pay for, beside ordering.
    pub work: &'static str,
}

pub const COMETBFT: ShippedEngine = ShippedEngine {
    name: "cometbft",
    program: "cometbft",
    protocol: "tendermint",
    honours: &["signatures.scheme", "stake", "settings.preset"],
    schemes: &[SchemeName::Ed25519, SchemeName::Ecdsa],
    presets: &["default", "tuned"],
    work: "It gossips every transaction, and then the block that holds it, over encrypted links. It has an \
           application check and execute each transaction, and keeps a write-ahead log and a block store.",
};

pub const COMMONWARE: ShippedEngine = ShippedEngine {
    name: "commonware",
    program: "quorumbench-commonware",
    protocol: "simplex",
    honours: &[
        "signatures.scheme",
        "protocol.timeout",
        "protocol.batchSize",
        "protocol.batchDelay",
    ],
    schemes: &[
        SchemeName::Ed25519,
        SchemeName::BlsMulti,
        SchemeName::BlsThreshold,
    ],
    presets: &[],
    work: "It sends every batch to every validator, and then the block that holds it, over encrypted links. \
           Every validator forms each certificate, and syncs its votes and a block store to the disk.",
};

pub const SHIPPED: [&ShippedEngine; 2] = [&COMETBFT, &COMMONWARE];

pub fn shipped(name: &str) -> Option<&'static ShippedEngine> {
    SHIPPED.into_iter().find(|engine| engine.name == name)
}

/// Whether `path` is one of `paths`, or lies below one.
pub fn covers(paths: &[impl AsRef<str>], path: &str) -> bool {
    paths.iter().any(|it| below(path, it.as_ref()).is_some())
}

impl Spec {
    /// Whether `engine` names another than ours. An `image` alone may still hold ours.
    pub fn has_foreign_engine(&self) -> bool {
        self.engine.name != OURS
    }

    pub fn shipped_engine(&self) -> Option<&'static ShippedEngine> {
        shipped(&self.engine.name)
    }

    /// What results call the engine. An `image` without a name goes by the last part of its own.
    pub fn engine_name(&self) -> &str {
        match &self.image {
            Some(image) if !self.has_foreign_engine() => image.rsplit('/').next().unwrap_or(image),
            _ => &self.engine.name,
        }
    }

    /// The paths that this spec sets, and that an engine has to declare.
    pub fn asked_of_engine(&self) -> Vec<String> {
        let mut paths = self.changed_inner_settings();
        if !self.topology().has_equal_stake() {
            paths.push("stake".into());
        }
        let names = self.settings.iter().flat_map(|settings| settings.keys());
        paths.extend(names.map(|name| format!("settings.{name}")));
        paths
    }

    /// The paths in [`INNER_SECTIONS`] that do not have their default.
    pub(crate) fn changed_inner_settings(&self) -> Vec<String> {
        let plain = Self {
            engine: self.engine.clone(),
            ..Self::default()
        };
        let mut alike = plain.clone();
        alike.protocol.name = self.protocol.name;
        alike.signatures.scheme = self.signatures.scheme;
        alike.transport.name = self.transport.name;
        let mut own = plain.clone();
        own.copy_inner_settings(self);
        let [plain, alike, own] = [plain, alike, own].map(|mut spec| {
            spec.fill_defaults();
            json!(spec)
        });

        let is_changed = |(path, value): &(String, &Value)| {
            let is_selector = SELECTORS.contains(&path.as_str());
            let defaults = if is_selector { &plain } else { &alike };
            defaults.pointer(&format!("/{}", path.replace('.', "/"))) != Some(value)
        };
        let changed = leaves(&own).into_iter().filter(is_changed);
        changed.map(|(path, _)| path).collect()
    }

    pub fn copy_inner_settings(&mut self, from: &Self) {
        self.protocol = from.protocol.clone();
        self.signatures = from.signatures;
        self.transport = from.transport.clone();
        self.storage = from.storage.clone();
    }

    /// Takes out of `settings` those of our validator, which say nothing about another engine.
    pub(crate) fn hide_unused_settings(&self, settings: &mut Vec<(String, String)>) {
        if !self.has_foreign_engine() {
            return;
        }
        let changed = self.changed_inner_settings();
        let honours = self.shipped_engine().map_or(&[][..], |it| it.honours);
        settings.retain(|(path, _)| {
            !covers(&INNER_SECTIONS, path) || changed.contains(path) || covers(honours, path)
        });
    }
}
