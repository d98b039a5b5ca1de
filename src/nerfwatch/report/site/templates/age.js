// A static page outlives the job that wrote it, so only the reader's clock can tell that it is old.
addEventListener("DOMContentLoaded", () => {
  const updated = document.getElementById("updated");
  const days = Math.floor((Date.now() - Date.parse(updated.dateTime)) / 86400000);
  updated.after(days < 1 ? " (today)" : days < 2 ? " (yesterday)" : ` (${days} days ago)`);
  if (days > 2) {
    document.body.classList.add("old");
    const notice = document.getElementById("old");
    notice.textContent = `This page is ${days} days old. The models may have changed since.`;
    notice.hidden = false;
  }
});
