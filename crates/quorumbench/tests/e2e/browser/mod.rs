//! Opens a report in Firefox, which `make test` installs.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

const INSPECT: &str = r#"
    const inside = (part, whole) => part.left >= whole.left - 1 && part.right <= whole.right + 1 && part.bottom <= whole.bottom + 1;
    const plots = [...document.querySelectorAll("svg")].filter(svg => svg.checkVisibility());
    return {
        verdict: document.querySelector('#verdict').innerText,
        plots: plots.length,
        clipped: plots.flatMap(svg => [...svg.querySelectorAll("text")]
            .filter(text => text.textContent.trim() && !inside(text.getBoundingClientRect(), svg.getBoundingClientRect()))
            .map(text => text.textContent)),
        saveButtons: [...document.querySelectorAll("figure button")].every(button => button.onclick),
        external: document.querySelectorAll("[src], [href]").length,
        overflows: document.documentElement.scrollWidth > window.innerWidth,
    };
"#;

pub fn check_report(report: &Path) {
    let path = std::env::var_os("PATH").unwrap();
    let programs = std::env::split_paths(&path)
        .find(|folder| folder.join("geckodriver").exists())
        .expect("the browser check needs geckodriver on the PATH; `make test` installs it");
    let mut driver = Command::new("geckodriver");
    // conda-forge's Firefox does not look for the GTK that was installed beside it.
    driver.env("LD_LIBRARY_PATH", programs.join("../lib"));
    let mut driver = driver
        .args(["--port=0", "--websocket-port=0"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(driver.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let address = lines
        .find_map(|line| Some(line.split_once("Listening on ")?.1.to_owned()))
        .unwrap();
    std::thread::spawn(|| lines.count());
    let page = tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(inspect(&address, report));
    driver.kill().unwrap();
    driver.wait().unwrap();
    let page = page.unwrap();
    assert!(
        page["verdict"]
            .as_str()
            .unwrap()
            .starts_with("By median latency over 2 settings: "),
        "{page}"
    );
    assert!(page["plots"].as_u64().unwrap() >= 14, "{page}");
    let faults = ["clipped", "saveButtons", "external", "overflows"].map(|name| &page[name]);
    assert_eq!(faults, [&json!([]), &json!(true), &json!(0), &json!(false)]);
}

async fn inspect(address: &str, report: &Path) -> anyhow::Result<Value> {
    let http = reqwest::Client::builder().no_proxy().build()?;
    let call = async |path: &str, body: Value| {
        let answer: Value = http
            .post(format!("http://{address}/session{path}"))
            .json(&body)
            .send()
            .await?
            .json()
            .await?;
        anyhow::ensure!(answer["value"]["error"].is_null(), "{answer}");
        Ok(answer["value"].clone())
    };
    // Whatever the browser might fetch goes to the driver's own port, and no further.
    let proxy = json!({"proxyType": "manual", "httpProxy": address, "sslProxy": address});
    let prefs = json!({"network.dns.disabled": true, "network.proxy.failover_direct": false, "network.proxy.allow_bypass": false});
    let wanted =
        json!({"proxy": proxy, "moz:firefoxOptions": {"args": ["-headless"], "prefs": prefs}});
    let session = call("", json!({"capabilities": {"alwaysMatch": wanted}})).await?;
    let session = format!("/{}", session["sessionId"].as_str().unwrap());
    let page = async {
        call(
            &format!("{session}/url"),
            json!({"url": format!("file://{}", report.display())}),
        )
        .await?;
        call(
            &format!("{session}/execute/sync"),
            json!({"script": INSPECT, "args": []}),
        )
        .await
    };
    let page = page.await;
    http.delete(format!("http://{address}/session{session}"))
        .send()
        .await?;
    page
}
