// Runs before a page's own scripts. Until the page is mounted its timers wait in a queue, and are
// run in order whenever it has nothing else to wait for. So the machine's speed never shows.
(() => {
  if (window !== top) return;
  const names = ["setTimeout", "setInterval", "clearTimeout", "clearInterval"];
  names.push("requestAnimationFrame", "cancelAnimationFrame");
  const real = Object.fromEntries(names.map((name) => [name, window[name].bind(window)]));
  const ticks = performance.now.bind(performance);
  const timers = new Map();
  let elapsed = 0, open = 0, nextId = 1e6, releasedAt = null;

  const release = (id, timer) => {
    timer.real = real.setTimeout(() => run(id, timer), timer.due - performance.now());
  };
  const run = (id, timer) => {
    timers.delete(id);
    if (timer.every) add(timer.work, timer.every, timer.every, id);
    timer.work();
  };
  const add = (work, delay, every, id = nextId++) => {
    const timer = { work, every, due: performance.now() + Math.max(Number(delay) || 0, 1) };
    timers.set(id, timer);
    if (releasedAt !== null) release(id, timer);
    return id;
  };
  const bound = (work, given) => () => (work?.call ? work.apply(window, given) : (0, eval)(work));
  performance.now = () => elapsed + (releasedAt === null ? 0 : ticks() - releasedAt);
  window.setTimeout = (work, delay, ...given) => add(bound(work, given), delay);
  window.setInterval = (work, delay, ...given) => add(bound(work, given), delay, Math.max(delay | 0, 4));
  window.requestAnimationFrame = (work) => add(() => work(performance.now()), 16);
  window.clearTimeout = window.clearInterval = window.cancelAnimationFrame = (id) => {
    real.clearTimeout(timers.get(id)?.real);
    timers.delete(id);
  };

  const count = (owner, name) => {
    const original = owner[name];
    owner[name] = function (...given) {
      open++;
      return original.apply(this, given).finally(() => open--);
    };
  };
  count(window, "fetch");
  for (const name of ["json", "text", "blob", "arrayBuffer"]) count(Response.prototype, name);
  const send = XMLHttpRequest.prototype.send;
  XMLHttpRequest.prototype.send = function (...given) {
    this.addEventListener("loadend", () => open--, { once: true });
    open++;
    return send.apply(this, given);
  };

  let seed = 1;
  Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  crypto.getRandomValues = (array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.forEach((_, at) => (bytes[at] = Math.random() * 256));
    return array;
  };
  crypto.randomUUID = () =>
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => ((Math.random() * 16) | 0).toString(16));

  const turn = () => new Promise((done) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = done;
    port2.postMessage(0);
  });
  let drawn = false;
  new MutationObserver(() => (drawn = false)).observe(document, { subtree: true, childList: true });

  window.__hermeticStill = {
    // False while more requests are open than the `held` ones, which are never answered.
    async settle([until, held]) {
      for (;;) {
        await turn();
        if (open > held) return false;
        let first;
        for (const each of timers) if (!first || each[1].due < first[1].due) first = each;
        if (first?.[1].due <= until) {
          elapsed = first[1].due;
          try { run(...first); } catch (error) { reportError(error); }
        } else if (drawn) {
          return true;
        } else {
          // Observers of size and of what is in view fire only with a frame.
          drawn = true;
          for (const image of document.images) image.loading = "eager";
          await new Promise(real.requestAnimationFrame);
        }
      }
    },
    loading: () =>
      (document.fonts.status === "loading") + [...document.images].filter((i) => !i.complete).length,
    pause: () => new Promise((done) => real.setTimeout(done, 2, false)),
    async requests() {
      await this.pause();
      return open;
    },
    release() {
      releasedAt = ticks();
      timers.forEach((timer, id) => release(id, timer));
    },
  };
})();
