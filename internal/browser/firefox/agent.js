// The agent runs inside Firefox with the browser's own privileges. It does for the shim what WebDriver would need the
// only session for, and it starts both WebDriver servers on private sockets. See link.go for the other end.
/* global Cc, Ci, ChromeUtils, IOUtils, Services */

/**
 * @typedef {object} Settings
 * @property {string} agent the socket on which the shim waits
 * @property {string} bidi
 * @property {string} marionette
 * @property {string} stateFile where the cookies that Firefox would forget are kept, or "" for a throwaway
 * @property {string} login the page to open for a person, or "" if a program is to drive the browser
 * @property {string[] | null} extensions
 *
 * @typedef {{ cookies: any[], whole?: boolean, storage?: Record<string, [string, string][]> }} State
 * @typedef {{ layout: boolean, clipboard: boolean }} Restoring
 */

/** @param {string} url */
const load = (url) => ChromeUtils.importESModule(url);
/** @param {string} name */
const loadRemote = (name) => load(`chrome://remote/content/${name}.sys.mjs`);
const { setTimeout: later } = load("resource://gre/modules/Timer.sys.mjs");
const systemPrincipal = Services.scriptSecurityManager.getSystemPrincipal();

/** How long a tab may be busy before it counts as stuck, in milliseconds. */
const stuckAfter = 7000;
/** How long a page has to draw itself for a picture, in milliseconds. */
const pictureWait = 2000;
/** How long a changed session cookie may stay unsaved, in milliseconds. */
const cookieDelay = 1000;
/** How often to look whether a window is ready, in milliseconds. No notification comes from one that is closed first. */
const windowPause = 10;
/** The port that the BiDi server believes it has. The gateway uses the same number. */
const nominalPort = 9;

/** An error whose cause is known. Any other error at the start means that this Firefox's internals differ. */
class Refusal extends Error {}

/** @type {Settings} */
let settings;
/** The service that keeps user contexts. It is taken from a window, because its module moves between releases. @type {any} */
let contexts;
/** What the browser was like before its first holder. */
const original = { width: 0, height: 0, proxy: new Map(), permissions: /** @type {any[]} */ ([]), addons: new Set() };
/** The principal of each site that has been loaded, by its origin. Only these can have localStorage that is not on disk. */
const visited = new Map();

/** @param {string} path */
function fileAt(path) {
  const file = Cc["@mozilla.org/file/local;1"].createInstance(Ci.nsIFile);
  file.initWithPath(path);
  return file;
}

/** @param {string} topic @returns {Promise<any>} */
const notification = (topic) => new Promise((resolve) => {
  Services.obs.addObserver(function observer(/** @type {any} */ subject) {
    Services.obs.removeObserver(observer, topic);
    resolve(subject);
  }, topic);
});

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => later(resolve, milliseconds));

/** @returns {any[]} */
const windows = () => [...Services.wm.getEnumerator("navigator:browser")].filter((win) => !win.closed && win.gBrowser);

const recentWindow = () => Services.wm.getMostRecentWindow("navigator:browser");

/** The window that frontWindow last opened. Firefox does not list a window until it has loaded. @type {any} */
let opened;

/** Returns the window that is in front, once it is ready. It opens one if the last has been closed. */
async function frontWindow() {
  for (;; await pause(windowPause)) {
    const win = [recentWindow(), opened].find((candidate) => candidate && !candidate.closed);
    if (!win) {
      const address = Cc["@mozilla.org/supports-string;1"].createInstance(Ci.nsISupportsString);
      address.data = "about:blank";
      opened = Services.ww.openWindow(null, "chrome://browser/content/browser.xhtml", "_blank", "chrome,all,dialog=no", address);
    } else if (win === recentWindow() && win.document.readyState === "complete") {
      const ready = win.gBrowserInit?.delayedStartupFinished;
      if (ready === undefined) throw new Error("its windows do not say when they are ready");
      if (ready) return win;
    }
  }
}

// The WebDriver servers

/**
 * Makes one of Firefox's servers accept connections on a Unix socket, and returns what the server takes for its TCP socket.
 * @param {string} path
 * @param {any} server
 */
function listen(path, server) {
  const socket = Cc["@mozilla.org/network/server-socket;1"].createInstance(Ci.nsIServerSocket);
  const standIn = { port: nominalPort, close: () => socket.close() };
  socket.initWithFilename(fileAt(path), 0o600, 16);
  socket.asyncListen({
    onSocketAccepted: (/** @type {any} */ _, /** @type {any} */ transport) => server.onSocketAccepted(standIn, transport),
    onStopListening: () => server.onStopListening?.(standIn),
  });
  return standIn;
}

/**
 * Starts BiDi and Marionette as their command-line flags would. The flags themselves would open two TCP ports, through
 * which any user of the machine could take over the browser.
 */
async function startServers() {
  const { RemoteAgent } = loadRemote("components/RemoteAgent"), { Marionette } = loadRemote("components/Marionette");
  const http = loadRemote("server/httpd").HttpServer.prototype, tcp = loadRemote("marionette/server").TCPListener.prototype;
  if (!http._start || !tcp.setAcceptConnections) throw new Error("its WebDriver servers cannot be given private sockets");
  http._start = function (/** @type {number} */ _, /** @type {string} */ host) {
    Object.assign(this, { _port: nominalPort, _host: host, _doQuit: false, _socketClosed: false, _socket: listen(settings.bidi, this) });
    this._identity._initialize(nominalPort, host, true);
  };
  tcp.setAcceptConnections = async function () {
    this.socket ??= listen(settings.marionette, this);
  };
  const commandLine = {
    handleFlag: (/** @type {string} */ flag) => flag === "marionette",
    handleFlagWithParam: (/** @type {string} */ flag) => (flag === "remote-debugging-port" ? "0" : null),
  };
  for (const [server, socket] of [[RemoteAgent, settings.bidi], [Marionette, settings.marionette]]) {
    Services.obs.addObserver(server, "command-line-startup"); // it removes itself, which fails unless it is there
    await server.observe(commandLine, "command-line-startup");
    if (!server.enabled) throw new Refusal("a policy (DisableDeveloperTools) forbids remote control");
    await server.observe(null, "final-ui-startup");
    await server.observe(null, "browser-idle-startup-tasks-finished");
    if (!server.running) throw new Error("its WebDriver servers did not start");
    if (!(await IOUtils.exists(socket))) throw new Error("its WebDriver servers did not take their private sockets");
  }
}

/** Ends the WebDriver session. Firefox keeps a BiDi session after its client has gone, and would refuse the next client. */
function endSession() {
  // Closing a Marionette connection ends whichever session exists, so none may be left to close later.
  for (const connection of [...loadRemote("components/Marionette").Marionette.server.conns]) connection.conn.close();
  loadRemote("components/RemoteAgent").RemoteAgent.webDriverBiDi.deleteSession();
}

// Cookies and storage

/** Returns the arguments with which a cookie is added again. @param {any} cookie */
function describeCookie({ host, path, name, value, isSecure, isHttpOnly, isSession, expiry, originAttributes, sameSite, schemeMap, isPartitioned }) {
  // A session cookie's own expiry is too large for JavaScript, and would come back negative.
  return [host, path, name, value, isSecure, isHttpOnly, isSession, Math.min(expiry, Number.MAX_SAFE_INTEGER), originAttributes, sameSite, schemeMap, isPartitioned];
}

/** Returns the cookies of the default context. @returns {any[]} */
const cookies = () => Services.cookies.cookies.filter((/** @type {any} */ { originAttributes: where }) => !where.userContextId && !where.privateBrowsingId);

/**
 * Calls use with a site's localStorage. Firefox otherwise opens that only for a page of the site.
 * @template T
 * @param {any} principal
 * @param {(storage: Storage) => T} use
 */
function withLocalStorage(principal, use) {
  Services.prefs.setBoolPref("dom.storage.client_validation", false);
  try {
    return use(Services.domStorageManager.createStorage(null, principal, principal, ""));
  } finally {
    Services.prefs.clearUserPref("dom.storage.client_validation");
  }
}

/** Object.entries would leave out an item that is named like a method. @param {Storage} storage @returns {[string, string][]} */
const itemsOf = (storage) => Array.from({ length: storage.length }, (_, i) => String(storage.key(i))).map((key) => [key, String(storage.getItem(key))]);

/** @param {string} path @param {State} state */
const writeState = (path, state) => IOUtils.writeJSON(path, state, { tmpPath: `${path}.new`, flush: true });

async function saveCookies() {
  if (settings.stateFile) await writeState(settings.stateFile, { cookies: cookies().filter((cookie) => cookie.isSession).map(describeCookie) });
}

/** Writes what a copy of the running browser's files may lack, for the browser that starts on that copy. @param {{ path: string }} to */
async function exportState({ path }) {
  const storage = Object.fromEntries([...visited].map(([origin, principal]) => [origin, withLocalStorage(principal, itemsOf)]));
  await writeState(path, { cookies: cookies().map(describeCookie), whole: true, storage });
}

async function importState() {
  const /** @type {State} */ state = await IOUtils.readJSON(settings.stateFile).catch(() => ({})); // it is missing or damaged
  if (state.whole) Services.cookies.removeAll();
  for (const cookie of state.cookies ?? []) Services.cookies.add(...cookie);
  for (const [origin, items] of Object.entries(state.storage ?? {})) {
    const principal = Services.scriptSecurityManager.createContentPrincipalFromOrigin(origin);
    withLocalStorage(principal, (storage) => {
      storage.clear();
      for (const [key, value] of items) storage.setItem(key, value);
    });
    visited.set(origin, principal);
  }
  await saveCookies();
}

/** Keeps the session cookies on disk, as Firefox does the others. */
function followCookies() {
  let due = false;
  Services.obs.addObserver(async () => {
    if (due) return;
    due = true;
    await pause(cookieDelay);
    due = false;
    if (!Services.startup.shuttingDown) await saveCookies(); // by then Firefox may have forgotten them
  }, "cookie-changed");
  Services.obs.addObserver(saveCookies, "quit-application-granted");
}

/** @param {any} page */
function noteVisit({ documentStoragePrincipal: principal }) {
  if (principal?.isContentPrincipal && /^https?$/.test(principal.scheme) && !principal.userContextId && !principal.privateBrowsingId) {
    visited.set(principal.origin, principal);
  }
}

// Between holders

const addonManager = () => load("resource://gre/modules/AddonManager.sys.mjs").AddonManager;

/** Returns the permissions that WebDriver can set. The others are part of a login. @returns {any[]} */
const sitePermissions = () => Services.perms.all.filter((/** @type {any} */ { type }) => !/^(storageAccessAPI|3rdParty|cookie|WebExtensions)/.test(type));

/** @returns {[string, any][]} */
function proxySettings() {
  const { Preferences } = load("resource://gre/modules/Preferences.sys.mjs");
  return Services.prefs.getChildList("network.proxy.").filter(Services.prefs.prefHasUserValue).map((/** @type {string} */ name) => [name, Preferences.get(name)]);
}

/** Undoes what a session's proxy capability has set. */
function restoreProxy() {
  const { Preferences } = load("resource://gre/modules/Preferences.sys.mjs");
  for (const [name] of proxySettings()) if (!original.proxy.has(name)) Services.prefs.clearUserPref(name);
  for (const [name, value] of original.proxy) Preferences.set(name, value);
}

function removeUserContexts() {
  for (const { name, userContextId } of contexts.getPublicIdentities()) {
    if (!name?.startsWith("webdriver-")) continue;
    for (const win of windows()) for (const tab of win.gBrowser.tabs) if (tab.userContextId === userContextId) closeTab(tab);
    contexts.remove(userContextId);
  }
}

/** Undoes what WebDriver changes for good, and Firefox would store in the profile. */
async function forgetHolder() {
  removeUserContexts();
  const same = (/** @type {any} */ a) => (/** @type {any} */ b) => a.type === b.type && a.capability === b.capability && a.principal.equals(b.principal);
  for (const given of sitePermissions()) if (!original.permissions.some(same(given))) Services.perms.removePermission(given);
  for (const { principal, type, capability, expireType, expireTime } of original.permissions) {
    if (Services.perms.testExactPermissionFromPrincipal(principal, type) !== capability) Services.perms.addFromPrincipal(principal, type, capability, expireType, expireTime);
  }
  for (const addon of await addonManager().getAddonsByTypes(["extension"])) {
    if (addon.temporarilyInstalled && !original.addons.has(addon.id)) await addon.uninstall();
  }
}

/** @param {any} tab */
const browserWindowOf = (tab) => tab.ownerDocument.defaultView;

/** @param {any} tab */
const closeTab = (tab) => browserWindowOf(tab).gBrowser.removeTab(tab, { skipPermitUnload: true, skipSessionStore: true, animate: false });

/** @param {any} win @param {Restoring} options */
async function restoreWindow(win, { layout, clipboard }) {
  if (!layout) return;
  if (clipboard) {
    for (const kind of [Ci.nsIClipboard.kGlobalClipboard, Ci.nsIClipboard.kSelectionClipboard]) {
      if (Services.clipboard.isClipboardTypeSupported(kind)) Services.clipboard.emptyClipboard(kind);
    }
  }
  if (win.outerWidth === original.width && win.outerHeight === original.height && win.windowState === win.STATE_NORMAL && !win.screenX && !win.screenY) return;
  const { windowManager } = loadRemote("shared/WindowManager");
  await windowManager.restoreWindow(win);
  await windowManager.adjustWindowGeometry(win, 0, 0, original.width, original.height);
}

/** @param {Restoring} options */
async function reset(options) {
  // A client may have opened a pop-up, which has no tabs, or a private window.
  const usual = (/** @type {any} */ win) => win.toolbar.visible && !win.browsingContext.usePrivateBrowsing;
  for (const win of windows()) if (!usual(win)) await closeWindow(win);
  const front = await frontWindow(), { gBrowser } = front;
  for (const win of windows()) if (win !== front) await closeWindow(win);
  const fresh = (gBrowser.selectedTab = gBrowser.addTab("about:blank", { triggeringPrincipal: systemPrincipal, skipAnimation: true }));
  for (const tab of [...gBrowser.tabs]) if (tab !== fresh) closeTab(tab);
  await forgetHolder();
  await restoreWindow(front, options);
}

/** @param {any} win */
async function closeWindow(win) {
  const closed = notification("domwindowclosed");
  win.skipNextCanClose = true; // otherwise a page could ask whether it may be left
  win.close();
  await closed;
}

/** Reports whether a tab's process runs anything that it is sent. @param {any} browser */
function answers(browser) {
  const page = browser.browsingContext?.currentWindowGlobal;
  return !page || Promise.race([page.drawSnapshot(new (browser.ownerDocument.defaultView.DOMRect)(0, 0, 1, 1), 1, "white").then(() => true, () => true), pause(stuckAfter)]);
}

/** Returns what had to be done to a tab, or "". @param {any} tab */
async function repair(tab) {
  const { gBrowser, SessionStore } = browserWindowOf(tab), browser = tab.linkedBrowser;
  if (!tab.linkedPanel) return "";
  for (const side of ["width", "height"]) browser.style.removeProperty(side); // a client's viewport
  if (browser.hasAttribute("tabDialogShowing")) {
    gBrowser.getTabDialogBox(browser).abortAllDialogs();
    return "its dialog was cancelled";
  }
  if (tab.hasAttribute("crashed")) {
    SessionStore.reviveCrashedTab(tab);
    return "it was loaded again";
  }
  if (await answers(browser)) return "";
  const crashed = notification("oop-frameloader-crashed");
  Cc["@mozilla.org/processtools-service;1"].getService(Ci.nsIProcessToolsService).kill(browser.browsingContext.currentWindowGlobal.osPid);
  await crashed;
  await pause(0); // the tab hears of the crash after this notification
  SessionStore.reviveCrashedTab(tab);
  return "it was loaded again";
}

/** @param {Restoring} options */
async function recover(options) {
  await forgetHolder();
  const repairs = await Promise.all(windows().flatMap((win) => win.gBrowser.tabs).map(async (tab) => {
    const address = tab.linkedBrowser.currentURI.spec, done = await repair(tab);
    return done && { address, done };
  }));
  await restoreWindow(await frontWindow(), options);
  return repairs.filter(Boolean);
}

// Other commands

/** @param {{ width: number }} size */
async function picture({ width }) {
  const win = await frontWindow(), browser = win.gBrowser.selectedBrowser;
  const scale = width ? Math.min(1, width / browser.clientWidth) : win.devicePixelRatio;
  const { left, top, width: across, height: down } = browser.getBoundingClientRect();
  const canvas = Object.assign(win.document.createElementNS("http://www.w3.org/1999/xhtml", "canvas"), { width: across * scale, height: down * scale });
  const pen = canvas.getContext("2d"), drawn = browser.browsingContext.currentWindowGlobal?.drawSnapshot(null, scale, "white").catch(() => null);
  const bitmap = await Promise.race([drawn, pause(pictureWait)]);
  if (bitmap) {
    pen.drawImage(bitmap, 0, 0);
    bitmap.close();
  } else { // the page is hung or is being replaced, but the window still has its last frame
    const frame = Object.assign(canvas.cloneNode(), { width: win.innerWidth, height: win.innerHeight }).getContext("2d");
    frame.drawWindow(win, 0, 0, win.innerWidth, win.innerHeight, "white", pen.DRAWWINDOW_DRAW_CARET | pen.DRAWWINDOW_DRAW_VIEW | pen.DRAWWINDOW_USE_WIDGET_LAYERS);
    pen.drawImage(frame.canvas, left, top, across, down, 0, 0, canvas.width, canvas.height);
  }
  return canvas.toDataURL(width ? "image/jpeg" : "image/png").split(",")[1];
}

/** Returns the flags that Firefox has ignored. It only mentions them in its console. @returns {string[]} */
function ignoredFlags() {
  const events = Cc["@mozilla.org/consoleAPI-storage;1"].getService(Ci.nsIConsoleAPIStorage).getEvents();
  return events.filter((/** @type {any} */ event) => /unrecognized command line flag/.test(event.arguments?.[0])).map((/** @type {any} */ event) => String(event.arguments[1]));
}

async function start() {
  while (!recentWindow()) await pause(windowPause); // frontWindow would open a second one
  await (await frontWindow()).gBrowserInit.idleTasksFinished.promise;
  const win = await frontWindow(), [ignored] = ignoredFlags();
  if (ignored) throw new Refusal(`it has no flag ${ignored}`);
  if (settings.stateFile) await importState().then(followCookies);
  if (settings.login) {
    load("resource://devtools/shared/security/DevToolsSocketStatus.sys.mjs").DevToolsSocketStatus.notifySocketClosed({ fromBrowserToolbox: false }); // nobody controls it remotely
    win.gBrowser.selectedBrowser.focus();
    return win.gBrowser.fixupAndLoadURIString(settings.login, { triggeringPrincipal: systemPrincipal });
  }
  Services.startup.enterLastWindowClosingSurvivalArea();
  Services.obs.addObserver(noteVisit, "window-global-created");
  contexts = win.ContextualIdentityService;
  removeUserContexts(); // a crash may have left some
  for (const folder of settings.extensions ?? []) {
    try {
      original.addons.add((await addonManager().installTemporaryAddon(fileAt(folder))).id);
    } catch (error) {
      throw new Refusal(`cannot load the extension in ${folder}: ${error}`);
    }
  }
  await startServers();
  Object.assign(original, { width: win.outerWidth, height: win.outerHeight, proxy: new Map(proxySettings()), permissions: sitePermissions() });
  endSession(); // if this cannot work, the first client would lock out every other
  started = true;
}

let started = false;

/** Closes the browser so that it saves its profile. */
async function quit() {
  if (started) await forgetHolder().catch(() => {});
  for (const win of windows()) win.skipNextCanClose = true;
  Services.startup.quit(Ci.nsIAppStartup.eForceQuit);
}

/** @type {Promise<unknown>} */
let lastTurn = Promise.resolve();
/** Runs a task after the earlier ones. The broker repeats a slow reset, and two would close each other's fresh tab. @param {() => unknown} task */
const inTurn = (task) => (lastTurn = lastTurn.then(task, task));

/** A shim may be older than its broker, so commands may be added but never changed. @type {Record<string, (params: any) => unknown>} */
const commands = {
  start, quit, reset: (options) => inTurn(() => reset(options)), recover: (options) => inTurn(() => recover(options)), picture, saveCookies, exportState,
  check: async () => void (await frontWindow()),
  describe: () => ({ version: `Firefox/${Services.appinfo.version}`, locale: Services.locale.appLocaleAsBCP47 }),
  endSession() {
    endSession();
    restoreProxy();
  },
};

/** Connects to the shim and answers its commands. Firefox closes if the shim goes. @param {Settings} given */
// eslint-disable-next-line no-unused-vars -- link.go appends the call
function main(given) {
  settings = given;
  const socket = Cc["@mozilla.org/network/socket-transport-service;1"].getService(Ci.nsISocketTransportService).createUnixDomainTransport(fileAt(given.agent));
  const shim = new (loadRemote("marionette/transport").DebuggerTransport)(socket.openInputStream(0, 0, 0), socket.openOutputStream(0, 0, 0));
  shim.hooks = {
    /** @param {{ id: number, method: string, params: unknown }} command */
    async onPacket({ id, method, params }) {
      try {
        shim.send({ id, result: await commands[method](params) });
      } catch (error) {
        shim.send({ id, error: /** @type {Error} */ (error).message || String(error), unexpected: !(error instanceof Refusal) });
      }
    },
    onClosed: quit,
  };
  shim.ready();
  Services.obs.addObserver(() => shim, "xpcom-shutdown"); // this keeps the agent from being collected
}
