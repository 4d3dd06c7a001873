// One tab shows many states in turn. None may see what the last one stored, or act as it is left.
if (window === top && origin !== "null") {
  localStorage.clear();
  sessionStorage.clear();
  name = "";
  for (const event of ["beforeunload", "pagehide", "visibilitychange", "unload"]) {
    addEventListener(event, (each) => each.stopImmediatePropagation(), true);
  }
}
