// The comparison viewer. Both sides come from one picture, so they cannot drift apart: a lossless still where the
// frame has one, and otherwise a lossy video.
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
    const { fps, sound, frames, size, layout, pair, difference, stills, places, labels } = JSON.parse(root.dataset.settings);
    const { bar, width, height, gap } = layout;
    const state = { mode: "Side by side", frame: 0, split: 0.5, zoom: 1, x: 0.5, y: 0.5, actual: false, playing: false, muted: true };
    const opened = {};
    let shown = null; // the still or video that holds the frame
    let request = 0; // a source that arrives after a later choice is dropped

    const canvas = element("canvas", { tabIndex: 0, role: "img", ariaLabel: "Frames. Arrow keys step; space plays." });
    const names = [element("span"), element("span")];
    const fidelity = element("p", { className: "pl-fidelity", role: "status" });
    const counter = element("output");
    const slider = (ariaLabel, max, value, oninput) =>
      element("input", { type: "range", ariaLabel, max, value, oninput: ({ target }) => oninput(Number(target.value)) });
    const position = slider("Frame", frames - 1, 0, (frame) => seek(frame));
    const wipe = slider("Wipe", 100, 50, (percent) => change({ split: percent / 100 }));
    const wipeLabel = element("label", {}, "Wipe", wipe);
    const play = button("Play", () => (state.playing ? seek(state.frame) : start()));
    const modes = ["Side by side", "Wipe", "Difference"].map((mode) => button(mode, () => ((state.mode = mode), seek(state.frame))));
    const zoom = button("", () => change({ zoom: state.zoom < 16 ? 2 ** (Math.floor(Math.log2(state.zoom)) + 1) : 1, actual: false }));
    const audible = button("Sound", () => change({ muted: !state.muted }), { hidden: !sound, title: `That of ${labels[1]}` });
    const actual = button("1:1", () => change({ zoom: 1, actual: !state.actual }));

    // The part of a frame that is in view, as shares of its sides.
    function inView() {
      const side = 1 / state.zoom;
      const [left, top] = [state.x, state.y].map((centre) => Math.max(0, Math.min(1 - side, centre - side / 2)));
      return { left, top, side };
    }

    function drawSide(pen, index, at) {
      const { left, top, side } = inView();
      const [w, h, x, y] = shown.naturalWidth ? [...size, index * size[0], 0] : [width, height, index * (width + gap), bar];
      pen.drawImage(shown, x + left * w, y + top * h, side * w, side * h, at, 0, width, height);
    }

    function outline(pen, offsets) {
      const { left, top, side } = inView();
      Object.assign(pen, { globalCompositeOperation: "source-over", strokeStyle: "#ffd400", lineWidth: 1 });
      for (const { box } of places.filter(({ box, frame }) => box && frame === state.frame)) {
        const [across, down] = [width / side, height / side];
        const [x, y] = [(box[0] / size[0] - left) * across, (box[1] / size[1] - top) * down];
        for (const at of offsets) {
          pen.save(), pen.beginPath(), pen.rect(at, 0, width, height), pen.clip();
          pen.strokeRect(at + x - 4.5, y - 4.5, (box[2] / size[0]) * across + 9, (box[3] / size[1]) * down + 9);
          pen.restore();
        }
      }
    }

    function draw() {
      const pen = canvas.getContext("2d");
      pen.imageSmoothingEnabled = false;
      drawSide(pen, 0, 0);
      if (state.mode === "Side by side") drawSide(pen, 1, width + gap);
      if (state.mode === "Wipe") {
        const edge = Math.round(width * state.split);
        pen.fillStyle = "#fff";
        pen.fillRect(edge - 1, 0, 1, height);
        pen.save(), pen.beginPath(), pen.rect(edge, 0, width - edge, height), pen.clip();
        drawSide(pen, 1, 0);
        pen.restore();
      }
      if (state.mode === "Difference" && shown.naturalWidth) {
        pen.globalCompositeOperation = "difference";
        drawSide(pen, 1, 0);
        pen.globalCompositeOperation = "lighter";
        for (let times = 0; times < AMPLIFY_DOUBLINGS; times++) pen.drawImage(canvas, 0, 0);
      }
      outline(pen, state.mode === "Side by side" ? [0, width + gap] : [0]);
    }

    // At 1:1, a pixel of the frame takes one of the screen: a large frame is cropped, and a small one shrinks.
    function fit() {
      Object.assign(canvas, { width: state.mode === "Side by side" ? 2 * width + gap : width, height });
      canvas.style.width = "";
      if (!state.actual) return;
      const wanted = ((size[0] / devicePixelRatio) * canvas.width) / width;
      const room = canvas.getBoundingClientRect().width;
      state.zoom = Math.max(1, wanted / room);
      if (wanted < room) canvas.style.width = `${wanted}px`;
    }

    function paint() {
      fit();
      if (shown) draw();
      [names[0].textContent, names[1].textContent] = state.mode === "Difference" ? ["difference ×8", ""] : labels;
      modes.forEach((mode) => mode.setAttribute("aria-pressed", mode.textContent === state.mode));
      actual.setAttribute("aria-pressed", state.actual);
      audible.setAttribute("aria-pressed", !state.muted);
      if (shown?.play) shown.muted = state.muted;
      canvas.classList.toggle("pl-dragged", state.zoom > 1);
      wipeLabel.hidden = state.mode !== "Wipe";
      wipe.value = state.split * 100;
      zoom.textContent = `Zoom ${Math.round(state.zoom * 10) / 10}×`;
      play.textContent = state.playing ? "Pause" : "Play";
      counter.value = `frame ${state.frame} (0–${frames - 1})`;
      position.value = state.frame;
      root.dataset.shown = shown ? state.frame : "";
    }

    function change(changes) {
      Object.assign(state, changes);
      if (!shown?.seeking) paint();
    }

    // Resolves to nothing where a later choice was made meanwhile, or the source cannot be had.
    async function source(still) {
      const [mine, url] = [++request, still ?? (state.mode === "Difference" ? difference : pair)];
      const lossless = Object.keys(stills).length ? ` Lossless frames: ${Object.keys(stills).join(", ")}.` : "";
      shown?.pause?.();
      const slow = setTimeout(() => mine === request && ((fidelity.textContent = "Loading…"), (shown = null), paint()), 150);
      const found = url && (await (opened[url] ??= (still ? openStill : openVideo)(url).catch(() => void delete opened[url])));
      clearTimeout(slow);
      if (mine !== request) return null;
      if (found && still) fidelity.textContent = `This frame is lossless, at its full ${size.join("×")}.`;
      else if (found) fidelity.textContent = `This is a lossy preview, which can hide fine damage and add its own.${lossless}`;
      else fidelity.textContent = `${url ? "This video could not be loaded or played." : "This video was not kept."}${lossless}`;
      shown = found;
      if (!found) change({ playing: false });
      return found;
    }

    async function seek(frame) {
      Object.assign(state, { playing: false, frame: Math.max(0, Math.min(frames - 1, Math.round(frame))) });
      const found = await source(stills[state.frame]);
      if (found?.naturalWidth) paint();
      else if (found) {
        found.onseeked = () => found === shown && change({});
        found.currentTime = (state.frame + 0.5) / fps; // the middle of a frame, which rounding cannot miss
      }
    }

    async function start() {
      state.playing = true;
      const video = await source();
      if (!video) return;
      const mine = request;
      video.currentTime = (state.frame + 0.5) / fps;
      video.play().catch(() => {}); // a pause may come before it starts
      const tick = () => {
        if (mine !== request || !root.isConnected) return video === shown || video.pause();
        change({ frame: Math.min(frames - 1, Math.floor(video.currentTime * fps)) });
        requestAnimationFrame(tick);
      };
      tick();
    }

    function goTo({ frame, box }) {
      if (box) {
        const share = Math.max(box[2] / size[0], box[3] / size[1]);
        const [x, y] = [(box[0] + box[2] / 2) / size[0], (box[1] + box[3] / 2) / size[1]];
        Object.assign(state, { x, y, actual: false, zoom: Math.min(8, 2 ** Math.max(0, Math.floor(Math.log2(0.3 / share)))) });
      }
      seek(frame);
    }

    // A drag pans a zoomed view, and otherwise moves the wipe.
    let held = null;
    canvas.onpointerdown = (event) => (canvas.setPointerCapture(event.pointerId), (held = event), canvas.onpointermove(event));
    canvas.onpointerup = canvas.onpointercancel = () => (held = null);
    canvas.onpointermove = (event) => {
      if (!held) return;
      const box = canvas.getBoundingClientRect();
      const { left, top, side } = inView();
      if (state.zoom > 1) {
        const x = left + side / 2 - ((event.clientX - held.clientX) / box.width) * (canvas.width / width) * side;
        change({ x, y: top + side / 2 - ((event.clientY - held.clientY) / box.height) * side });
      } else if (state.mode === "Wipe") change({ split: Math.max(0, Math.min(1, (event.clientX - box.left) / box.width)) });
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
    root.onfullscreenchange = () => change({});
    root.addEventListener("pl-seek", () => (seek(Number(root.dataset.wanted)), canvas.focus({ preventScroll: true })));

    const step = (text, ariaLabel, by) => button(text, () => seek(state.frame + by), { ariaLabel });
    const whole = button("Full screen", () => (document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen()));
    whole.hidden = !document.fullscreenEnabled;
    const jumps = places.map((place) => button(`Worst frame: ${place.label}`, () => goTo(place)));
    root.replaceChildren(
      element("div", { className: "pl-stage" }, canvas, ...names),
      fidelity,
      element("div", { className: "pl-controls" }, play, audible, step("‹", "Previous frame", -1), step("›", "Next frame", 1), position, counter),
      element("div", { className: "pl-controls" }, ...modes, zoom, actual, whole, wipeLabel),
      element("div", { className: "pl-controls" }, ...jumps),
    );
    paint();
    goTo(root.dataset.wanted ? { frame: Number(root.dataset.wanted) } : (places[0] ?? { frame: Number(Object.keys(stills)[0] ?? 0) }));
  }

  window.$perfledger.view = view;
})();
