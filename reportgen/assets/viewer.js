// The comparison viewer. Both sides come from one picture, so they cannot drift apart: a lossless still where the
// frame has one, and otherwise a lossy video, with a lossless detail over it where the frame has that.
// The canvas has one pixel for each of the screen's, so that the browser never resamples it.
(() => {
  const { element, button } = window.$perfledger;
  const AMPLIFY_DOUBLINGS = 3;

  // Seeking needs range requests, which simple servers lack. A blob can always be sought in.
  async function openVideo(url) {
    const fetched = location.protocol === "file:" ? null : await fetch(url).then((answer) => answer.blob());
    const video = element("video", { muted: true, loop: true, playsInline: true, preload: "auto" });
    await new Promise((onloadeddata, onerror) => {
      Object.assign(video, { onloadeddata, onerror, src: fetched ? URL.createObjectURL(fetched) : url });
    });
    return video;
  }

  const openStill = (src) =>
    new Promise((resolve, onerror) => element("img", { onload: ({ target }) => resolve(target), onerror, src }));

  function view(root) {
    const { fps, sound, frames, size, layout, pair, difference, stills, details, places, labels } = JSON.parse(root.dataset.settings);
    const GAP = 4;
    const state = { mode: "Side by side", frame: 0, split: 0.5, scale: null, x: 0.5, y: 0.5, marked: true, playing: false, muted: true };
    const lossless = [...new Set([...Object.keys(stills).map(Number), ...details.map(({ frame }) => frame)])].sort((a, b) => a - b);
    const opened = {};
    let shown = []; // the pictures that hold the frame, from the lowest
    let panel = { width: 1, height: 1, fit: 1 };
    let request = 0; // a source that arrives after a later choice is dropped
    let arrived = 0;
    const video = () => shown.find(({ image }) => image.play)?.image;

    const canvas = element("canvas", { tabIndex: 0, role: "img", ariaLabel: "Frames. Arrow keys step; space plays." });
    const names = [element("span"), element("span")];
    const stage = element("div", { className: "pl-stage" }, canvas, ...names);
    const fidelity = element("p", { className: "pl-fidelity", role: "status" });
    const counter = element("output");
    const slider = (ariaLabel, max, value, oninput) =>
      element("input", { type: "range", ariaLabel, max, value, oninput: ({ target }) => oninput(Number(target.value)) });
    const position = slider("Frame", frames - 1, 0, (frame) => seek(frame));
    const wipe = slider("Wipe", 100, 50, (percent) => change({ split: percent / 100 }));
    const wipeLabel = element("label", {}, "Wipe", wipe);
    const play = button("Play", () => (state.playing ? seek(state.frame) : start()), { hidden: !pair || frames < 2 });
    const modes = ["Side by side", "Wipe", "Difference"].map((mode) => button(mode, () => ((state.mode = mode), seek(state.frame))));
    const zoom = button("Zoom in", () => change({ scale: scale() < 32 ? 2 ** (Math.floor(Math.log2(scale())) + 1) : null }));
    const actual = button("1:1", () => change({ scale: 1 }));
    const fit = button("Fit", () => change({ scale: null }));
    const audible = button("Sound", () => change({ muted: !state.muted }), { hidden: !sound || !pair, title: `That of ${labels[1]}` });
    const legend = button("", () => change({ marked: !state.marked }), { className: "pl-button pl-legend", title: "Show or hide the box" });
    const magnified = element("output");
    const marks = () => places.filter(({ box, frame }) => box && frame === state.frame);

    // Pixels of the screen for one of the frame.
    const scale = () => state.scale ?? panel.fit;

    // Where the frame's corner lies in a panel.
    function corner() {
      return [panel.width, panel.height].map((room, axis) => {
        const whole = size[axis] * scale();
        const wanted = room / 2 - [state.x, state.y][axis] * whole;
        return Math.round(whole <= room ? (room - whole) / 2 : Math.max(room - whole, Math.min(0, wanted)));
      });
    }

    function within(pen, left, width, action) {
      pen.save(), pen.beginPath(), pen.rect(left, 0, width, panel.height), pen.clip();
      action();
      pen.restore();
    }

    function onScreen([x, y, width, height], at) {
      const [left, top] = corner();
      return [at + left + x * scale(), top + y * scale(), width * scale(), height * scale()];
    }

    function drawSide(pen, { image, box }, side, at) {
      const part = box ?? [0, 0, ...size];
      const from = image.play ? [side * (layout.width + layout.gap), layout.bar, layout.width, layout.height] : [side * part[2], 0, part[2], part[3]];
      const ratio = (scale() * part[2]) / from[2];
      Object.assign(pen, { imageSmoothingEnabled: ratio < 3 && !Number.isInteger(ratio), imageSmoothingQuality: "high" });
      pen.drawImage(image, ...from, ...onScreen(part, at));
    }

    // Of the true pixels, and only then brought to the screen's size.
    function amplified({ image, box }) {
      const [width, height] = image.play ? [layout.width, layout.height] : [image.naturalWidth / 2, image.naturalHeight];
      const [top, right] = image.play ? [layout.bar, width + layout.gap] : [0, width];
      const made = element("canvas", { width, height });
      const pen = made.getContext("2d");
      pen.drawImage(image, 0, -top);
      if (image.dataset.url === difference) return { made, box };
      pen.globalCompositeOperation = "difference";
      pen.drawImage(image, -right, -top);
      pen.globalCompositeOperation = "lighter";
      for (let times = 0; times < AMPLIFY_DOUBLINGS; times++) pen.drawImage(made, 0, 0);
      return { made, box };
    }

    function outline(pen, at) {
      const margin = 4 * devicePixelRatio;
      for (const [x, y, width, height] of marks().map(({ box }) => onScreen(box, at))) {
        const [across, down] = [width, height].map((length) => Math.max(length, 3 * margin) + 2 * margin);
        for (const [strokeStyle, thickness] of [["#000", 4], ["#ffd400", 2]]) {
          Object.assign(pen, { strokeStyle, lineWidth: thickness * devicePixelRatio });
          pen.strokeRect(x + (width - across) / 2, y + (height - down) / 2, across, down);
        }
      }
    }

    function draw() {
      const [pen, { width, height }] = [canvas.getContext("2d"), panel];
      const sides = (side, at) => shown.forEach((source) => drawSide(pen, source, side, at));
      const edge = state.mode === "Wipe" ? Math.round(width * state.split) : width;
      if (state.mode === "Difference") {
        pen.imageSmoothingEnabled = scale() < 1;
        for (const { made, box } of shown.map(amplified)) pen.drawImage(made, ...onScreen(box ?? [0, 0, ...size], 0));
      } else within(pen, 0, edge, () => sides(0, 0));
      if (state.mode === "Side by side") within(pen, width + GAP, width, () => sides(1, width + GAP));
      if (state.mode === "Wipe") {
        within(pen, edge, width - edge, () => sides(1, 0));
        pen.fillStyle = "#fff";
        pen.fillRect(edge - 1, 0, 1, height);
      }
      const lefts = state.mode === "Side by side" ? [0, width + GAP] : [0];
      for (const at of state.marked ? lefts : []) within(pen, at, width, () => outline(pen, at));
    }

    function measure() {
      const count = state.mode === "Side by side" ? 2 : 1;
      const across = Math.floor((stage.clientWidth * devicePixelRatio - (count - 1) * GAP) / count);
      const down = Math.floor(innerHeight * (document.fullscreenElement ? 0.8 : 0.7) * devicePixelRatio);
      const most = Math.min(across / size[0], down / size[1]);
      const fit = most >= 3 ? Math.floor(most) : most;
      const height = state.scale > fit ? Math.min(down, size[1] * state.scale, Math.max(across, size[1] * fit)) : size[1] * fit;
      panel = { width: Math.round(Math.min(across, size[0] * Math.max(fit, state.scale))), height: Math.round(height), fit };
      Object.assign(canvas, { width: count * panel.width + (count - 1) * GAP, height: panel.height });
      Object.assign(canvas.style, { width: `${canvas.width / devicePixelRatio}px`, height: `${canvas.height / devicePixelRatio}px` });
    }

    function paint() {
      measure();
      draw();
      [names[0].textContent, names[1].textContent] = state.mode === "Difference" ? ["difference ×8", ""] : labels;
      modes.forEach((mode) => mode.setAttribute("aria-pressed", mode.textContent === state.mode));
      const pressed = [[actual, state.scale === 1], [fit, state.scale === null], [audible, !state.muted], [legend, state.marked]];
      pressed.forEach(([control, isOn]) => control.setAttribute("aria-pressed", isOn));
      Object.assign(legend, { hidden: !marks().length, textContent: `Where it is worst: ${marks().map(({ label }) => label).join(", ")}` });
      if (video()) video().muted = state.muted;
      canvas.classList.toggle("pl-dragged", scale() > panel.fit);
      wipeLabel.hidden = state.mode !== "Wipe";
      wipe.value = state.split * 100;
      magnified.value = `${Math.round(scale() * 100)}%`;
      play.textContent = state.playing ? "Pause" : "Play";
      counter.value = `frame ${state.frame} (0–${frames - 1})`;
      position.value = state.frame;
      root.dataset.shown = shown.length ? state.frame : "";
    }

    function change(changes) {
      Object.assign(state, changes);
      if (arrived === request && !video()?.seeking) paint();
    }

    function open(url, opener, box) {
      opened[url] ??= opener(url).catch(() => void delete opened[url]);
      return opened[url].then((image) => image && ((image.dataset.url = url), { image, box }));
    }

    function describe(still, parts) {
      const others = !lossless.length ? "" : ` ${pair ? "Lossless, whole or in part" : "Only these frames were kept"}: ${lossless.join(", ")}.`;
      const squares = parts.map(({ box }) => `${box[2]}×${box[3]} pixels at (${box[0]}, ${box[1]})`).join(" and ");
      const lossy = `a lossy preview at ${layout.width}×${layout.height}, which can hide fine damage and add its own`;
      if (!shown.length) return `This picture could not be loaded or played.${others}`;
      if (still) return `This frame is lossless, at its full ${size.join("×")}.${pair ? "" : others}`;
      if (parts.length) return `The ${squares} are lossless. The rest ${video() ? `is ${lossy}` : "was not kept"}.${pair ? "" : others}`;
      return `This is ${lossy}.${others}`;
    }

    // Resolves to false where a later choice was made meanwhile.
    async function load(frame) {
      const [mine, still] = [++request, stills[frame]];
      const parts = still ? [] : details.filter((detail) => detail.frame === frame);
      const moving = (state.mode === "Difference" && difference) || pair;
      video()?.pause();
      const slow = setTimeout(() => mine === request && ((fidelity.textContent = "Loading…"), (shown = []), paint()), 150);
      const whole = still ? open(still, openStill) : moving && open(moving, openVideo);
      const found = await Promise.all([whole, ...parts.map(({ url, box }) => open(url, openStill, box))]);
      clearTimeout(slow);
      if (mine !== request) return false;
      [shown, arrived] = [found.filter(Boolean), mine];
      fidelity.textContent = describe(still, parts);
      return true;
    }

    // Without a video, it goes to the next frame that was kept.
    async function seek(wanted) {
      const onward = wanted >= state.frame ? (lossless.find((each) => each >= wanted) ?? lossless.at(-1)) : (lossless.findLast((each) => each <= wanted) ?? lossless[0]);
      Object.assign(state, { playing: false, frame: pair ? Math.max(0, Math.min(frames - 1, Math.round(wanted))) : onward });
      if (!(await load(state.frame))) return;
      const found = video();
      if (!found) return paint();
      found.onseeked = () => found === video() && change({});
      found.currentTime = (state.frame + 0.5) / fps; // the middle of a frame, which rounding cannot miss
    }

    async function start() {
      state.playing = true;
      if (!(await load())) return;
      const [mine, playing] = [request, video()];
      if (!playing) return change({ playing: false });
      playing.currentTime = (state.frame + 0.5) / fps;
      playing.play().catch(() => {}); // a pause may come before it starts
      const tick = () => {
        if (mine !== request || !root.isConnected) return playing === video() || playing.pause();
        change({ frame: Math.min(frames - 1, Math.floor(playing.currentTime * fps)) });
        requestAnimationFrame(tick);
      };
      tick();
    }

    // Near enough to see the place, or else the detail that was kept of the frame.
    function goTo({ frame, box }) {
      const detail = stills[frame] ? null : details.find((each) => each.frame === frame)?.box;
      const isSmall = box && box[2] * box[3] <= 64 * 64 && Math.max(box[2], box[3]) <= 64;
      const [x, y, width, height] = (isSmall ? box : (detail ?? box)) ?? [0, 0, ...size];
      const room = Math.min(panel.width / Math.max(width, isSmall ? 96 : 0), panel.width / Math.max(height, isSmall ? 96 : 0));
      const near = 2 ** Math.floor(Math.log2(room));
      Object.assign(state, { x: (x + width / 2) / size[0], y: (y + height / 2) / size[1], scale: near > panel.fit ? near : null });
      seek(frame);
    }

    // A drag pans a zoomed view, and otherwise moves the wipe.
    let held = null;
    canvas.onpointerdown = (event) => (canvas.setPointerCapture(event.pointerId), (held = event), canvas.onpointermove(event));
    canvas.onpointerup = canvas.onpointercancel = () => (held = null);
    canvas.onpointermove = (event) => {
      if (!held) return;
      const box = canvas.getBoundingClientRect();
      const moved = [event.clientX - held.clientX, event.clientY - held.clientY];
      const [x, y] = corner().map((at, axis) => ([panel.width, panel.height][axis] / 2 - at - moved[axis] * devicePixelRatio) / (size[axis] * scale()));
      if (scale() > panel.fit) change({ x, y });
      else if (state.mode === "Wipe") change({ split: Math.max(0, Math.min(1, (event.clientX - box.left) / box.width)) });
      held = event;
    };
    root.onkeydown = (event) => {
      const to = { ArrowLeft: state.frame - 1, ArrowRight: state.frame + 1, Home: 0, End: frames - 1 }[event.key];
      if (event.target === wipe || event.altKey || event.metaKey) return;
      if (to !== undefined) seek(to);
      else if (event.key === " " && event.target === canvas) play.click();
      else return;
      event.preventDefault();
    };
    new ResizeObserver(() => requestAnimationFrame(() => change({}))).observe(root);
    root.addEventListener("pl-seek", () => (seek(Number(root.dataset.wanted)), canvas.focus({ preventScroll: true })));

    const step = (text, ariaLabel, by) => button(text, () => seek(state.frame + by), { ariaLabel });
    const whole = button("Full screen", () => (document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen()));
    whole.hidden = !document.fullscreenEnabled;
    const jumps = places.map((place) => button(`Worst frame: ${place.label}`, () => goTo(place)));
    root.replaceChildren(
      stage,
      fidelity,
      element("div", { className: "pl-controls" }, play, audible, step("‹", "Previous frame", -1), step("›", "Next frame", 1), position, counter),
      element("div", { className: "pl-controls" }, ...modes, wipeLabel, fit, actual, zoom, magnified, whole),
      element("div", { className: "pl-controls" }, ...jumps, legend),
    );
    paint();
    goTo(root.dataset.wanted ? { frame: Number(root.dataset.wanted) } : (places[0] ?? { frame: lossless[0] ?? 0 }));
  }

  window.$perfledger.view = view;
})();
