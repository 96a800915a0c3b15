// The address says what is shown (`#step/12`, `#tensor/7`), so links and the back button work.

const VIEWS = new Map(
  raw.verdict
    ? [["tensor", { title: "Graphs", make: tensorView }]]
    : [
        ["overview", { title: "Overview", make: overviewView }],
        ["slices", { title: "Slices", make: slicesView, count: slices.length }],
        ["step", { title: "Steps", make: stepView, count: steps.length }],
        ["tensor", { title: "Graph", make: tensorView }],
      ],
);
let view = null;

/** Makes the current view anew. What `keeping` selects stays scrolled as it is. */
function render(keeping) {
  const [wanted, argument] = (location.hash.slice(1) || raw.place).split("/");
  const name = VIEWS.has(wanted) ? wanted : [...VIEWS.keys()][0];
  const scrolled = () => [...$("view").querySelectorAll(keeping)];
  const places = scrolled().map((element) => element.scrollTop);
  const restore = (element, at) => element.scrollTo(0, places[at] ?? 0);
  view = VIEWS.get(name).make(argument);
  $("view").replaceChildren(view.element);
  view.draw?.();
  scrolled().forEach(restore);
  document.querySelector(".step-list [aria-current]")?.scrollIntoView({ block: "nearest" });
  const tab = ([key, { title, count }]) =>
    h(
      "a",
      { href: `#${key}`, "aria-current": key === name },
      title,
      count > 0 && h("span.count", number(count)),
    );
  $("tabs").replaceChildren(...[...VIEWS].map(tab));
}

function refresh() {
  render(".step-list, .members, .page");
  drawTrace();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target.matches("input");
  if (event.key === "Escape") return isTyping ? event.target.blur() : closeTrace();
  if (isTyping) return event.key === "Enter" ? event.target.blur() : undefined;
  const action = event.key === "/" ? () => $("search").select() : view.keys?.[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

$("title").textContent = $("title").title = raw.title;
document.title = `${raw.title} · Shapewright`;
$("theme").addEventListener("click", switchTheme);
document.addEventListener("keydown", onKey);
addEventListener("hashchange", () => {
  closeTrace();
  render(".step-list, .members");
});
addEventListener("resize", refresh);
startSizes();
startSearch();
refresh();
