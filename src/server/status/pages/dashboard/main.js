// Asks the server at intervals, and draws each panel into the element of its name.

const PANELS = {
  ...{ build, status, trouble, tiles, handshakeChart, byteChart, period, clients },
  ...{ reasons, costs, responseTimes, protocols, keyExchanges, resumption, replies, failures, sizes },
  ...{ backends, certificates, managed, refusals, budgets, queues },
};

let latest = null; // The last Stats, or null while the server does not answer.

/** A page may stay open while another release takes over. A panel that then fails must not hide the others. */
function contentsOf(panel) {
  try {
    return panel(latest);
  } catch (error) {
    reportError(error);
    return [span("warn", "This could not be drawn. Reload the page.")];
  }
}

function render() {
  document.body.classList.toggle("stale", !latest);
  if (!latest) return patch(byId("status"), [span("bad", "● No answer; these figures are old")]);
  for (const [id, panel] of Object.entries(PANELS)) patch(byId(id), contentsOf(panel));
  for (const section of document.querySelectorAll(".optional")) {
    section.hidden = !section.lastElementChild.hasChildNodes();
  }
}

async function poll() {
  [latest] = await Promise.all([fetchStats().catch(() => null), refreshClients()]);
  setTimeout(poll, POLL_MS);
  render();
}

async function followReader() {
  render();
  await refreshClients();
  render();
}

document.addEventListener("input", followReader);
document.addEventListener("click", ({ target }) => {
  const name = target.dataset.fold;
  if (!name) return;
  if (!unfolded.delete(name)) unfolded.add(name);
  followReader();
});
poll();
