//! Says how long a cloud has been idle, so that a forgotten one does not go on being billed.

use std::path::Path;

use quorumbench_cloud::Cloud;
use quorumbench_results::time;
use quorumbench_spec::quantity::Dollars;

use super::{PROGRESS, stored};

/// A sentence on the idle time and its cost. `None` when the cloud costs nothing by the hour.
pub(crate) fn idle(root: &Path, cloud: &Cloud) -> Option<String> {
    let hourly = cloud.standing_hourly(&time::now());
    let is_on_eks = cloud.clusters.iter().any(|cluster| cluster.eks.is_some());
    if !is_on_eks && hourly.is_none_or(|hourly| hourly == 0.0) {
        return None;
    }
    let changed = |path: &Path| {
        path.metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    };
    let last_work = stored(root)
        .iter()
        .filter_map(|(folder, _)| changed(&folder.join(PROGRESS)))
        .max();
    // A volume without results is as old as the installation.
    let idle_since = last_work.or_else(|| changed(root))?;
    let hours = idle_since.elapsed().unwrap_or_default().as_secs_f64() / 3_600.0;
    let time = match hours {
        ..1.0 => format!("{:.0} min", hours * 60.0),
        ..48.0 => format!("{hours:.1} h"),
        _ => format!("{:.1} days", hours / 24.0),
    };
    let cost = hourly.map_or("at a price that is not known".into(), |hourly| {
        format!(
            "which has cost about {} at {} an hour",
            Dollars(hours * hourly),
            Dollars(hourly)
        )
    });
    let advice = if is_on_eks {
        " `make cloud-down` removes them."
    } else {
        ""
    };
    Some(format!(
        "The clusters have been idle for {time}, {cost}.{advice}"
    ))
}
