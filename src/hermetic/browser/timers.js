// How far a page's own timers have moved its frozen `Date`, in milliseconds.
// A script that reads `Date` and sets a timer in one go may be measuring time, as an animation
// or a debounce is. Such a timer moves `Date` by its delay. Nothing else in the page's code does,
// so the same scripts read the same values on each run.
(isPosed) => {
  const FRAME = 16, SECOND = 1000, LONGEST_PAUSE = 5000, READS_PER_MILLISECOND = 10000;
  const real = performance.now.bind(performance);
  const soon = queueMicrotask.bind(globalThis);
  const pending = new Map();
  let elapsed = 0, run = null;

  const thisRun = () => {
    if (!run) soon(() => (run = null));
    return (run ??= { reads: 0 });
  };
  const begin = (delay) => ({ delay, from: elapsed, began: real(), run: thisRun() });
  const advance = (timer, by) => {
    if (timer?.run.reads && !(isPosed() && timer.delay >= SECOND)) {
      elapsed = Math.max(elapsed, timer.from + Math.floor(by));
    }
  };

  const follow = (name, delayOf, key = (id) => id) => {
    const set = globalThis[name];
    if (!set) return;
    globalThis[name] = new Proxy(set, {
      apply(_, owner, [callback, ...rest]) {
        if (typeof callback !== "function") return set.call(owner, callback, ...rest);
        const delay = delayOf(rest[0]);
        const id = set.call(owner, function (...values) {
          advance(pending.get(key(id)), delay);
          if (name === "setInterval") pending.set(id, begin(delay));
          else pending.delete(key(id));
          return callback.apply(this, values);
        }, ...rest);
        pending.set(key(id), begin(delay));
        return id;
      },
    });
  };
  const forget = (name, key = (id) => id) => {
    if (!globalThis[name]) return;
    globalThis[name] = new Proxy(globalThis[name], {
      apply: (clear, owner, [id]) => (pending.delete(key(Number(id))), clear.call(owner, id)),
    });
  };
  const given = (delay) => Math.max(1, delay | 0);
  const ofAFrame = (id) => -id;
  follow("setTimeout", given);
  follow("setInterval", given);
  follow("requestAnimationFrame", () => FRAME, ofAFrame);
  forget("clearTimeout");
  forget("clearInterval");
  forget("cancelAnimationFrame", ofAFrame);

  // A debounce must see that a key came late in its wait, or it would end at the first key's.
  const catchUp = () => {
    for (const timer of pending.values()) {
      if (timer.delay <= LONGEST_PAUSE) advance(timer, Math.min(timer.delay, real() - timer.began));
    }
  };
  for (const type of ["keydown", "input", "pointerdown", "pointermove", "scroll", "resize"]) {
    addEventListener(type, catchUp, { capture: true, passive: true });
  }

  return {
    elapsed() {
      // A loop that waits for `Date` to move would hang the page.
      if (++thisRun().reads % READS_PER_MILLISECOND === 0) elapsed += 1;
      return elapsed;
    },
    restart() {
      elapsed = 0;
      for (const timer of pending.values()) timer.from = Math.floor(timer.began - real());
    },
  };
}
