// Plays both sides at once from one clock, with one of them muted, so that a switch lands on the same sample.
(() => {
  const { element, button } = window.$perfledger;
  const LEAD_S = 0.4; // a jump starts this long before its moment
  const FADE_S = 0.003; // or a switch would itself click
  let context = null;
  let stopOther = null;

  function listen(root) {
    const { labels, excerpts } = JSON.parse(root.dataset.settings);
    const state = { excerpt: excerpts[0], side: 1, at: 0, place: null };
    const decoded = {};
    let playing = null;
    let request = 0;

    const picture = element("img", { alt: "Waveforms and spectrograms of both sides, and their difference", width: 1000, height: 432 });
    const [head, mark] = ["pl-head", "pl-mark"].map((className) => element("i", { className }));
    const names = [...labels, "difference"].map((label) => element("span", {}, label));
    const chart = element("div", { className: "pl-spectra" }, picture, mark, head, ...names);
    const status = element("p", { className: "pl-fidelity", role: "status" });
    const counter = element("output");
    const position = element("input", { type: "range", ariaLabel: "Time", step: "any", oninput: () => seek(Number(position.value)) });
    const play = button("Play", () => (playing ? stop() : start()));
    const sides = labels.map((label, side) => button(label, () => choose(side)));

    function paint() {
      const { excerpt, at, place, side } = state;
      if (picture.getAttribute("src") !== excerpt.picture) picture.src = excerpt.picture;
      chart.hidden = !excerpt.picture;
      head.style.left = `${(100 * at) / excerpt.seconds}%`;
      mark.hidden = !place;
      if (place) mark.style.left = `${(100 * (place.at_s - excerpt.start_s)) / excerpt.seconds}%`;
      Object.assign(position, { max: excerpt.seconds, value: at });
      counter.value = `${(excerpt.start_s + at).toFixed(2)} s`;
      Object.assign(play, { textContent: playing ? "Pause" : "Play", disabled: !excerpt.sound });
      sides.forEach((each, index) => each.setAttribute("aria-pressed", index === side));
      names.forEach((name, index) => name.classList.toggle("pl-heard", index === side));
    }

    function tell(problem) {
      const { title, sound } = state.excerpt;
      status.textContent = `${title}. ${problem ?? (sound ? "Switch sides while it plays. Brighter is louder, and higher is a higher pitch." : "Its sound was not kept.")}`;
    }

    function stop() {
      request++;
      playing?.sources.forEach((source) => source.stop());
      playing = null;
      paint();
    }

    async function start() {
      stopOther?.();
      stopOther = stop;
      const [mine, { sound }] = [++request, state.excerpt];
      (context ??= new AudioContext()).resume();
      decoded[sound] ??= fetch(sound).then((answer) => answer.arrayBuffer()).then((bytes) => context.decodeAudioData(bytes));
      const buffer = await decoded[sound].catch(() => void delete decoded[sound]);
      if (mine !== request) return;
      if (!buffer) return tell("This sound could not be loaded; open the page from a server.");
      const [half, now] = [buffer.duration / 2, context.currentTime + 0.02];
      const gains = labels.map((_, side) => new GainNode(context, { gain: Number(side === state.side) }));
      const sources = gains.map((gain, side) => {
        const source = new AudioBufferSourceNode(context, { buffer, loop: true, loopStart: side * half, loopEnd: (side + 1) * half });
        source.connect(gain).connect(context.destination);
        source.start(now, side * half + (state.at % half));
        return source;
      });
      playing = { sources, gains, zero: now - state.at };
      const tick = () => {
        if (mine !== request) return;
        if (!root.isConnected) return stop();
        state.at = (Math.max(context.currentTime, now) - playing.zero) % half;
        paint();
        requestAnimationFrame(tick);
      };
      tick();
    }

    function choose(side) {
      state.side = side;
      playing?.gains.forEach(({ gain }, index) => gain.setTargetAtTime(Number(index === side), context.currentTime, FADE_S));
      paint();
    }

    function seek(at, andPlay = playing) {
      state.at = Math.max(0, Math.min(state.excerpt.seconds, at));
      stop();
      if (andPlay && state.excerpt.sound) start();
    }

    function goTo(excerpt, place, andPlay) {
      Object.assign(state, { excerpt, place });
      tell();
      seek(place ? place.at_s - excerpt.start_s - LEAD_S : 0, andPlay);
    }

    chart.onclick = ({ clientX }) => {
      const box = chart.getBoundingClientRect();
      seek(((clientX - box.left) / box.width) * state.excerpt.seconds);
    };
    const jumps = excerpts.flatMap((excerpt) =>
      (excerpt.places.length ? excerpt.places : excerpts.length > 1 ? [null] : []).map((place) =>
        button(place ? `${place.label} at ${place.at_s.toFixed(2)} s` : excerpt.title, () => goTo(excerpt, place, true)),
      ),
    );
    root.replaceChildren(
      chart,
      status,
      element("div", { className: "pl-controls" }, play, ...sides, position, counter),
      element("div", { className: "pl-controls" }, ...jumps),
    );
    goTo(excerpts[0], excerpts[0].places[0], false);
  }

  window.$perfledger.listen = listen;
})();
