// Gives a page or a worker the test's clock, seed and state of the network. Timers take real time.
// `at` is the instant of a frozen clock, and `ahead` how far any other is from the real one.
// The word in capitals stands for timers.js.
(function install(dial, seed) {
  const KEY = Symbol.for("hermetic.clock");
  if (globalThis[KEY]) return globalThis[KEY](dial);
  const state = { dial };
  Object.defineProperty(globalThis, KEY, {
    value(next) {
      const changed = next.online !== state.dial.online;
      if (next.at !== state.dial.at) timers.restart();
      state.dial = next;
      if (changed) dispatchEvent(new Event(next.online ? "online" : "offline"));
    },
  });

  // Whether this machine has a network is no concern of the page's.
  Object.defineProperty(Object.getPrototypeOf(navigator), "onLine", { get: () => state.dial.online });
  for (const type of ["online", "offline"]) {
    addEventListener(type, (event) => event.isTrusted && event.stopImmediatePropagation(), true);
  }

  const RealDate = Date;
  const real = Date.now;
  const timers = (TIMERS)(() => state.dial.posed);
  const now = () => {
    const { at, ahead } = state.dial;
    return at === undefined ? real() + ahead : at + timers.elapsed();
  };
  RealDate.now = now;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    construct: (_, args, kind) => Reflect.construct(RealDate, args.length ? args : [now()], kind),
    apply: () => new RealDate(now()).toString(),
  });

  const formats = Intl.DateTimeFormat.prototype;
  const format = Object.getOwnPropertyDescriptor(formats, "format").get;
  const toParts = formats.formatToParts;
  Object.defineProperty(formats, "format", {
    get() {
      const bound = format.call(this);
      return (date = now()) => bound(date);
    },
  });
  formats.formatToParts = function (date = now()) {
    return toParts.call(this, date);
  };

  if (globalThis.Temporal) {
    const Now = Temporal.Now;
    Now.instant = () => Temporal.Instant.fromEpochMilliseconds(now());
    Now.zonedDateTimeISO = (zone = Now.timeZoneId()) => Now.instant().toZonedDateTimeISO(zone);
    for (const part of ["DateTime", "Date", "Time"]) {
      Now[`plain${part}ISO`] = (zone) => Now.zonedDateTimeISO(zone)[`toPlain${part}`]();
    }
  }

  // Each document of a context draws from a stream of its own, or two would make the same id.
  let stream = seed;
  const mix = (bits) => {
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  if (globalThis.document && window === window.top) {
    const timings = performance.getEntriesByType("navigation")[0]?.serverTiming ?? [];
    const number = timings.find((timing) => timing.name === "hermetic")?.description;
    if (number !== undefined || location.protocol === "about:") {
      stream = mix(seed + mix(Number(number ?? 0)));
      const draw = () => mix((stream = (stream + 0x9e3779b9) | 0));
      const hex = () => draw().toString(16).padStart(8, "0");
      Math.random = () => (draw() * 2 ** 21 + (draw() >>> 11)) / 2 ** 53;
      if (crypto.randomUUID) {
        Crypto.prototype.randomUUID = () =>
          `${hex()}-${hex().slice(4)}-4${hex().slice(5)}-a${hex().slice(5)}-${hex()}${hex().slice(4)}`;
      }
    }
  }

  // The cookie store goes by the real clock, so it is told how long and not until when.
  if (globalThis.Document) {
    const cookie = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
    Object.defineProperty(Document.prototype, "cookie", {
      ...cookie,
      set(text) {
        const end = RealDate.parse(/;\s*expires=([^;]*)/i.exec(text)?.[1]);
        const dated = !Number.isNaN(end) && !/;\s*max-age=/i.test(text);
        cookie.set.call(this, dated ? `${text}; max-age=${Math.ceil((end - now()) / 1000)}` : text);
      },
    });
  }

  // A worker from a URL gets this script from the relay. One from a blob gets it here.
  if (globalThis.Worker && URL.createObjectURL) {
    const blobs = new Map();
    const { createObjectURL, revokeObjectURL } = URL;
    URL.createObjectURL = (blob) => {
      const address = createObjectURL(blob);
      blobs.set(address, blob);
      return address;
    };
    URL.revokeObjectURL = (address) => (blobs.delete(address), revokeObjectURL(address));

    // A blob cannot be read at once, so whether it begins with "use strict" is noted as it is made.
    const STRICT = /^(?:\s|\/\/.*\n|\/\*(?:[^*]|\*(?!\/))*\*\/)*["']use strict["']/;
    const strict = new WeakSet();
    const note = (blob, start) => {
      if (typeof start === "string" ? STRICT.test(start.slice(0, 1e4)) : strict.has(start)) {
        strict.add(blob);
      }
      return blob;
    };
    globalThis.Blob = Blob.prototype.constructor = new Proxy(Blob, {
      construct: (RealBlob, args, kind) => note(Reflect.construct(RealBlob, args, kind), args[0]?.[0]),
    });
    const { blob: bodyOf } = Response.prototype;
    Response.prototype.blob = async function () {
      const blob = await bodyOf.call(this);
      return blob.type.includes("script") ? note(blob, await blob.slice(0, 1e4).text()) : blob;
    };

    const script = (...parts) => createObjectURL(new Blob(parts, { type: "text/javascript" }));
    globalThis.Worker = new Proxy(Worker, {
      construct(RealWorker, [address, ...rest], kind) {
        const blob = blobs.get(String(address));
        if (blob) {
          let first = `(${install})(${JSON.stringify(state.dial)}, ${seed});`;
          if (rest[0]?.type === "module") first = `import "${script(first)}";`;
          address = script(strict.has(blob) ? '"use strict";' : "", first, blob);
        }
        return Reflect.construct(RealWorker, [address, ...rest], kind);
      },
    });
  }
})
