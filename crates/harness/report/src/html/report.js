for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector("button").onclick = () => {
    const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    link.download = figure.querySelector("span").textContent.replace(/\W+/g, "-").replace(/-$/, "") + ".svg";
    link.click();
  };
}
