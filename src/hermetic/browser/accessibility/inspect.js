// Runs in a world of its own, so the page's scripts neither see it nor change what it calls.
// `unnamed` are the elements that the tree gave `roles` and no name.
function inspect({ roles, allowances, top }, ...unnamed) {
  const html = document.documentElement;
  const sheets = [...document.querySelectorAll("link[rel=stylesheet]")];
  const unstyled = document.readyState !== "complete" && sheets.some((link) => !link.sheet);
  for (const { selector } of allowances) {
    try {
      document.createElement("p").matches(selector);
    } catch {
      return { invalid: selector };
    }
  }
  if (!document.body || unstyled) return { found: [] };

  const steps = new Map();
  const step = (element) => {
    if (!steps.has(element)) {
      const byTag = Map.groupBy(element.parentNode.children, (child) => child.localName);
      for (const [tag, alike] of byTag) {
        const place = (index) => (alike.length > 1 ? `:nth-of-type(${index + 1})` : "");
        alike.forEach((child, index) => steps.set(child, CSS.escape(tag) + place(index)));
      }
    }
    return steps.get(element);
  };
  const selectorOf = (element) => {
    const root = element.getRootNode();
    const path = [];
    for (let at = element; at; at = at.parentElement) {
      const named = at.id && root.getElementById(at.id) === at;
      path.unshift(named ? `#${CSS.escape(at.id)}` : step(at));
      if (named || at === document.body) break;
    }
    return (root.host ? `${selectorOf(root.host)} >> ` : "") + path.join(" > ");
  };
  // The opening tag alone, without what the user may have typed or been given.
  const snippetOf = (element) => {
    const shown = [...element.attributes].filter(({ name }) => name !== "value");
    const text = shown.map(({ name, value }) => ` ${name}="${value}"`).join("");
    const short = [...text.replace(/\s+/g, " ").slice(0, 300).toWellFormed()];
    return `<${element.localName}${short.slice(0, 120).join("")}${short.length > 120 ? "..." : ""}>`;
  };

  const found = [];
  const report = (rule, role, element) => {
    if (allowances.some((one) => one.role === role && element.matches(one.selector))) return;
    found.push({ rule, role, selector: selectorOf(element), snippet: snippetOf(element) });
  };

  if (top && !document.title.trim()) report("no-title", "document", html);
  if (top && !html.lang.trim()) report("no-lang", "document", html);

  unnamed.forEach((element, index) => {
    // A blank choice in a <select> is ordinary, and an <svg> with no role is an icon.
    const plain = element.matches?.("option, svg:not([role])") ?? true;
    if (!plain && element.isConnected) report("unnamed", roles[index], element);
  });

  // The tree leaves out what aria-hidden covers, so this rule walks what is rendered.
  const hidden = [];
  const modals = [];
  const pending = [[html, false, false]];
  while (pending.length) {
    let [element, covered, inModal] = pending.pop();
    if (element.inert) continue;
    covered ||= element.ariaHidden?.toLowerCase() === "true";
    if (element.matches(":modal, [aria-modal=true]") && isShown(element)) {
      modals.push(element);
      inModal = true;
    }
    if (covered && takesFocus(element)) hidden.push([element, inModal]);
    const slotted = element.assignedElements?.() ?? [];
    const children = slotted.length ? slotted : [...(element.shadowRoot ?? element).children];
    for (const child of children.reverse()) pending.push([child, covered, inModal]);
  }
  for (const [element, inModal] of hidden) {
    // A modal dialog keeps the focus to itself, and hiding the rest is how it should be done.
    if (inModal || !modals.length) report("focusable-hidden", "focusable", element);
  }
  return { found };

  function isShown(element) {
    return element.checkVisibility({ visibilityProperty: true });
  }

  function takesFocus(element) {
    const byNature =
      "a[href], button, input, select, textarea, iframe, details > summary:first-of-type," +
      "audio[controls], video[controls], [contenteditable]:read-write";
    const order = Number.parseInt(element.getAttribute("tabindex"), 10);
    const inOrder = Number.isNaN(order) ? element.matches(byNature) : order >= 0;
    return inOrder && !element.matches(":disabled") && isShown(element);
  }
}
