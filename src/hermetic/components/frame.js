// Ends the page's animations, and finds the box that a picture should show.
(selector) => {
  const roots = [document];
  for (const each of roots) {
    for (const { shadowRoot } of each.querySelectorAll("*")) if (shadowRoot) roots.push(shadowRoot);
    for (const svg of each.querySelectorAll("svg")) svg.pauseAnimations(), svg.setCurrentTime(0);
  }
  for (const animation of roots.flatMap((each) => each.getAnimations())) {
    const endless = animation.effect.getComputedTiming().endTime === Infinity;
    if (endless || !animation.playbackRate) animation.cancel();
    else animation.finish();
  }
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { caret-color: transparent !important }");
  for (const each of roots) each.adoptedStyleSheets.push(sheet);
  const root = document.documentElement;
  const whole = { x: 0, y: 0, width: root.scrollWidth, height: Math.max(root.scrollHeight, innerHeight) };
  const overflow = root.scrollWidth - root.clientWidth;
  const framed = (box, empty) => {
    const across = box.x < scrollX || box.x + box.width > scrollX + innerWidth;
    const beyond = across || box.y < scrollY || box.y + box.height > scrollY + innerHeight;
    return { box, empty, overflow, beyond };
  };
  if (!selector) return framed(whole, false);
  const host = document.querySelector(selector);
  const range = new Range();
  range.selectNodeContents(host);
  // Menus and dialogs lie outside their parents' boxes.
  const floating = [...host.querySelectorAll("*")].filter(
    (each) => ["absolute", "fixed"].includes(getComputedStyle(each).position),
  );
  const boxes = [range, ...floating]
    .map((each) => each.getBoundingClientRect())
    .filter((box) => box.width && box.height && box.right + scrollX > 0 && box.bottom + scrollY > 0)
    .filter((box) => box.left + scrollX < whole.width && box.top + scrollY < whole.height);
  const empty = !boxes.length;
  if (empty) boxes.push(new DOMRect(0, 0, 64, 16));
  const edge = (pick, side) => boxes.map((box) => box[side]).reduce((a, b) => pick(a, b));
  const margin = 16;
  const x = Math.max(0, Math.floor(edge(Math.min, "left") + scrollX - margin));
  const y = Math.max(0, Math.floor(edge(Math.min, "top") + scrollY - margin));
  const width = Math.min(whole.width, Math.ceil(edge(Math.max, "right") + scrollX + margin)) - x;
  const height = Math.min(whole.height, Math.ceil(edge(Math.max, "bottom") + scrollY + margin)) - y;
  return framed({ x, y, width, height }, empty);
}
