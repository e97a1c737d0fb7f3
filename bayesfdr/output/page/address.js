// The address keeps the filters and the chosen gene after its #, so that a reload, a link or Back finds them again.
const address = {
  // Nothing, if it only names a section.
  read: () => (location.hash.includes("=") ? new URLSearchParams(location.hash.slice(1)) : undefined),
  write(entries) {
    try {
      history.replaceState(null, "", `#${new URLSearchParams(entries)}`);
    } catch {
      // A mail program's preview may forbid this, and the page works without it.
    }
  },
};
