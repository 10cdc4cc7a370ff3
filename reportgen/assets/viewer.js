// The comparison viewer. Both sides come from one side-by-side video, so they cannot drift apart.
(() => {
  const { element, button } = window.$perfledger;

  // Seeking needs range requests, which simple servers lack. A blob can always be sought in.
  async function open(url) {
    const fetched = location.protocol === "file:" ? null : await fetch(url).then((answer) => answer.blob());
    const video = element("video", { muted: true, loop: true, playsInline: true, preload: "auto" });
    await new Promise((onloadeddata, onerror) => {
      Object.assign(video, { onloadeddata, onerror, src: fetched ? URL.createObjectURL(fetched) : url });
    });
    return video;
  }

  async function view(root) {
    const plain = root.querySelector("video");
    const [bar, width, height, gap] = root.dataset.layout.split(" ").map(Number);
    const [fps, frames] = [Number(root.dataset.fps), Number(root.dataset.frames)];
    const videos = { pair: await open(plain.src).catch(() => null) };
    if (!videos.pair) return; // the browser lacks the codec; the plain video says so itself
    const state = { mode: "Side by side", frame: 0, split: 0.5, zoom: 1, x: 0.5, y: 0.5, playing: false };
    const source = () => (state.mode === "Difference" ? videos.difference : videos.pair);

    const canvas = element("canvas", { height, tabIndex: 0, ariaLabel: "Frames. Arrow keys step; space plays." });
    canvas.setAttribute("role", "img");
    const labels = [element("span"), element("span")];
    const counter = element("output");
    const slider = (ariaLabel, max, value, oninput) =>
      element("input", { type: "range", ariaLabel, max, value, oninput: ({ target }) => oninput(Number(target.value)) });
    const position = slider("Frame", frames - 1, 0, (frame) => seek(frame));
    const wipe = slider("Wipe", 100, 50, (percent) => change({ split: percent / 100 }));
    const wipeLabel = element("label", {}, "Wipe", wipe);
    const play = button("Play", () => toggle());
    const modes = ["Side by side", "Wipe", ...(root.dataset.difference ? ["Difference"] : [])].map((mode) =>
      button(mode, async () => {
        pause();
        if (mode === "Difference") videos.difference ??= await open(root.dataset.difference);
        state.mode = mode;
        seek(state.frame);
      }),
    );
    const zoom = button("Zoom 1×", () => change({ zoom: state.zoom < 8 ? state.zoom * 2 : 1 }));

    function paint() {
      const both = state.mode === "Side by side";
      canvas.width = both ? 2 * width + gap : width;
      const pen = canvas.getContext("2d");
      pen.imageSmoothingEnabled = false;
      const [w, h] = [width / state.zoom, height / state.zoom];
      const [x, y] = [Math.round((width - w) * state.x), bar + Math.round((height - h) * state.y)];
      pen.drawImage(source(), x, y, w, h, 0, 0, width, height);
      if (both) pen.drawImage(source(), width + gap + x, y, w, h, width + gap, 0, width, height);
      if (state.mode === "Wipe") {
        const edge = Math.round(width * state.split);
        pen.fillStyle = "#fff";
        pen.fillRect(edge - 1, 0, 1, height);
        pen.beginPath();
        pen.rect(edge, 0, width - edge, height);
        pen.clip();
        pen.drawImage(source(), width + gap + x, y, w, h, 0, 0, width, height);
      }
      const { reference, candidate } = root.dataset;
      [labels[0].textContent, labels[1].textContent] = state.mode === "Difference" ? ["difference ×8", ""] : [reference, candidate];
      modes.forEach((mode) => mode.setAttribute("aria-pressed", mode.textContent === state.mode));
      wipeLabel.hidden = state.mode !== "Wipe";
      wipe.value = state.split * 100;
      zoom.textContent = `Zoom ${state.zoom}×`;
      counter.value = `frame ${state.frame} of ${frames}`;
      position.value = root.dataset.shown = state.frame;
    }

    function change(changes) {
      Object.assign(state, changes);
      if (!source().seeking) paint();
    }

    function pause() {
      source().pause();
      state.playing = false;
      play.textContent = "Play";
    }

    function seek(frame) {
      pause();
      state.frame = Math.max(0, Math.min(frames - 1, Math.round(frame)));
      source().onseeked = () => source().seeking || paint();
      source().currentTime = (state.frame + 0.5) / fps; // the middle of a frame, which rounding cannot miss
    }

    function toggle() {
      if (state.playing) return seek(state.frame);
      state.playing = true;
      play.textContent = "Pause";
      source().play().catch(() => {}); // a pause may come before it starts
      const tick = () => {
        if (!state.playing || !root.isConnected) return;
        change({ frame: Math.min(frames - 1, Math.floor(source().currentTime * fps)) });
        requestAnimationFrame(tick);
      };
      tick();
    }

    canvas.onpointermove = canvas.onpointerdown = (event) => {
      const box = canvas.getBoundingClientRect();
      const across = ((event.clientX - box.left) / box.width) * canvas.width;
      const x = Math.min((across % (width + gap)) / width, 1);
      if (state.mode === "Wipe" && event.buttons) change({ split: x });
      else if (state.zoom > 1) change({ x, y: (event.clientY - box.top) / box.height });
    };
    root.onkeydown = (event) => {
      const to = { ArrowLeft: state.frame - 1, ArrowRight: state.frame + 1, Home: 0, End: frames - 1 }[event.key];
      if (event.target === wipe || event.altKey || event.metaKey) return;
      if (to !== undefined) seek(to);
      else if (event.key === " " && event.target === canvas) toggle();
      else return;
      event.preventDefault();
    };
    root.addEventListener("pl-seek", () => seek(Number(root.dataset.wanted)));

    const step = (text, ariaLabel, by) => button(text, () => seek(state.frame + by), { ariaLabel });
    const worst = button("Worst frame", () => seek(Number(root.dataset.worst)));
    plain.replaceWith(
      element("div", { className: "pl-stage" }, canvas, ...labels),
      element("div", { className: "pl-controls" }, play, step("‹", "Previous frame", -1), step("›", "Next frame", 1), position, counter),
      element("div", { className: "pl-controls" }, ...modes, zoom, worst, wipeLabel),
    );
    seek(Number(root.dataset.wanted ?? 0));
  }

  window.$perfledger.view = view;
})();
