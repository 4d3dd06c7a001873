const form = document.querySelector("form");
const rows = [...document.querySelectorAll("tbody tr")];

function filter() {
  const words = form.querySelector("[type=search]").value.toLowerCase().split(/\s+/);
  const tone = form.querySelector(":checked").getAttribute("value") ?? "";
  for (const row of rows) {
    const named = words.every((word) => row.dataset.name.includes(word));
    row.hidden = !(named && row.dataset.tones.includes(tone));
  }
  form.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

function reveal(hash) {
  document.getElementById(hash.slice(1))?.setAttribute("open", "");
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", async ({ target }) => {
  if (target.matches("a")) reveal(target.hash);
  if (target.matches(".copy")) {
    getSelection().selectAllChildren(target.previousSibling);
    await navigator.clipboard.writeText(target.previousSibling.textContent);
    target.textContent = "copied";
  }
});
filter();
reveal(location.hash);
