(async () => {
  const packed = Uint8Array.from(atob(document.getElementById("data").textContent), (c) => c.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { charts, files } = await new Response(unpacked).json();

  for (const button of document.querySelectorAll("button[data-table]")) {
    const { table, ending } = button.dataset;
    button.onclick = () => {
      const href = URL.createObjectURL(new Blob([files[table][ending]]));
      Object.assign(document.createElement("a"), { href, download: `table-${+table + 1}${ending}` }).click();
    };
  }

  // The other actions would send the chart to a web site, or open it as a page.
  const actions = { export: true, source: false, compiled: false, editor: false };
  for (const place of document.querySelectorAll(".chart")) {
    const downloadFileName = `chart-${+place.dataset.chart + 1}`;
    const options = { renderer: "svg", actions, downloadFileName, scaleFactor: { png: 3, svg: 1 } };
    await vegaEmbed(place, charts[place.dataset.chart], options).catch((error) => {
      place.textContent = `This chart cannot be drawn: ${error.message}`;
      console.error(error);
    });
    await new Promise((resume) => setTimeout(resume)); // so that the page can be read meanwhile
  }
  document.body.dataset.ready = "true";
})();
