// Lists clips from the blocks that browser.py wrote. The form is the only state, and all else is drawn from it.
const NONE = 255, PAGE = 50, ANY = "";
const form = document.getElementById("choices"), fields = form.elements, player = document.getElementById("player");
const parsed = new Map(), unpacked = new Map();
let firstListed = 0, playing = null;

function block(name) {
  if (!parsed.has(name)) parsed.set(name, JSON.parse(document.getElementById(`block-${name}`)?.textContent ?? "null"));
  return parsed.get(name);
}

function numbers(packed, kind = Uint8Array) {
  if (!unpacked.has(packed)) unpacked.set(packed, Uint8Array.from(atob(packed), sign => sign.charCodeAt(0)).buffer);
  return new kind(unpacked.get(packed));
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Gives a selector its [value, text] options, and returns the chosen value: the wanted one if it is among them.
function offer(name, options, wanted) {
  fields[name].replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  if (options.some(([value]) => String(value) === wanted[name])) fields[name].value = wanted[name];
  fields[name].parentNode.hidden = options.length < 2 && !["evaluation", "system"].includes(name);
  return fields[name].value;
}

function chosen(wanted) {
  const names = block("evaluations");
  const evaluation = block(`evaluation-${names.indexOf(offer("evaluation", names.map(name => [name, name]), wanted))}`);
  const systems = evaluation.systems.map(({name}) => [name, name]);
  const named = name => evaluation.systems.find(each => each.name === name);
  const system = named(offer("system", systems, wanted));
  const seed = offer("seed", system.seeds.map(({seed}) => [seed, seed]), wanted);
  const rival = named(offer("rival", [[ANY, "no other system"], ...systems.filter(([name]) => name !== system.name)], wanted));
  const answers = ({name, seeds}) => {
    const run = seeds.find(each => String(each.seed) === seed) ?? seeds[0];
    return {name, labels: numbers(run.labels), percent: numbers(run.percent)};
  };
  const shows = rival
    ? [["either", "only one is right"], ["first", "only the first is right"], ["second", "only the second is right"], ["neither", "both are wrong"]]
    : [["wrong", "errors"], ["right", "right answers"]];
  offer("show", [...shows, ["all", "all clips"]], wanted);
  const classes = [[ANY, "any"], ...evaluation.classes.map((name, number) => [number, name])];
  offer("truth", classes, wanted);
  offer("said", classes, wanted);
  const clips = block(`clips-${evaluation.clips}`);
  const slices = clips.slices.flatMap(({column, values}, number) =>
    values.map((value, code) => [`${number}:${code}`, `${column}: ${value}`]).filter((_, code) => values[code]));
  offer("slice", [[ANY, "any"], ...slices], wanted);
  fields.words.value = wanted.words ?? "";
  return {
    classes: evaluation.classes, rows: numbers(evaluation.rows, Uint32Array), truth: numbers(evaluation.truth),
    clips, words: block(`words-${evaluation.clips}`), ours: answers(system), theirs: rival && answers(rival),
  };
}

// The positions that the system predicted, within the chosen slice and words.
function inScope({rows, clips, words, ours, theirs}) {
  const [column, code] = fields.slice.value.split(":"), sought = fields.words.value.trim().normalize().toLowerCase();
  const codes = column === ANY ? null : numbers(clips.slices[column].codes, Uint32Array);
  const has = text => text?.toLowerCase().includes(sought);
  return [...rows.keys()].filter(at =>
    ours.labels[at] !== NONE && theirs?.labels[at] !== NONE && (!codes || codes[rows[at]] === Number(code)) &&
    (!sought || has(clips.ids[rows[at]]) || has(words?.texts[rows[at]])));
}

function drawConfusion({classes, truth, ours}, scope) {
  const counts = classes.map(() => classes.map(() => 0)), table = document.getElementById("confusion");
  for (const at of scope) counts[truth[at]][ours.labels[at]] += 1;
  const cell = (count, real, said) => {
    const isChosen = fields.truth.value === String(real) && fields.said.value === String(said);
    const button = element("button", {
      textContent: count, ariaPressed: isChosen, ariaLabel: `${count} of ${classes[real]} predicted as ${classes[said]}`,
      onclick: () => draw(isChosen ? {truth: ANY, said: ANY, show: ANY} : {truth: String(real), said: String(said), show: "all"}),
    });
    button.style.setProperty("--share", count / (counts[real].reduce((a, b) => a + b) || 1));
    return element("td", {}, button);
  };
  table.replaceChildren(
    table.caption,
    element("tr", {}, element("td"), ...classes.map(name => element("th", {scope: "col"}, name))),
    ...counts.map((row, real) =>
      element("tr", {}, element("th", {scope: "row"}, classes[real]), ...row.map((count, said) => cell(count, real, said)))));
}

function drawList(view, scope) {
  const {truth, ours, theirs} = view, show = fields.show.value, wantedTruth = fields.truth.value, wantedSaid = fields.said.value;
  const matches = scope.filter(at => {
    const first = ours.labels[at] === truth[at], second = theirs?.labels[at] === truth[at];
    const kinds = {
      all: true, wrong: !first, right: first, either: first !== second,
      first: first && !second, second: second && !first, neither: !first && !second,
    };
    return kinds[show] && (wantedTruth === ANY || truth[at] === Number(wantedTruth)) &&
      (wantedSaid === ANY || ours.labels[at] === Number(wantedSaid));
  }).sort((a, b) => ours.percent[b] - ours.percent[a]);
  const page = matches.slice(firstListed, firstListed + PAGE);
  const range = matches.length > PAGE ? `; showing ${firstListed + 1} to ${firstListed + page.length}` : "";
  document.getElementById("count").textContent = `${matches.length.toLocaleString("en")} clips, the most confident first${range}.`;
  document.getElementById("earlier").hidden = firstListed === 0;
  document.getElementById("later").hidden = firstListed + PAGE >= matches.length;
  document.getElementById("listed").replaceChildren(...page.map(at => listItem(view, at)));
  document.getElementById("listed").scrollTop = 0;
}

function listItem({classes, rows, truth, clips, words, ours, theirs}, at) {
  const said = ({name, labels, percent}) =>
    `${name}: ${classes[labels[at]]}${percent[at] === NONE ? "" : ` (${percent[at]}%)`} ${labels[at] === truth[at] ? "✓" : "✗"}`;
  const verdicts = [`truth: ${classes[truth[at]]}`, said(ours), ...(theirs ? [said(theirs)] : [])].join(" · ");
  const item = element("li", {}, element("small", {}, clips.ids[rows[at]]), element("div", {}, verdicts));
  const sound = words?.sounds[rows[at]];
  if (sound) item.prepend(element("button", {textContent: "Play", onclick: event => play(event.target, sound)}));
  if (words) item.append(element("p", {dir: "auto"}, words.texts[rows[at]]));
  return item;
}

// One player serves every clip, so one plays at a time.
function stop() {
  player.pause();
  if (playing) playing.textContent = "Play";
  playing = null;
}

function play(button, sound) {
  const wasPlaying = playing === button;
  stop();
  if (wasPlaying) return;
  playing = Object.assign(button, {textContent: "Stop"});
  player.src = sound.startsWith("file:") ? sound : `data:audio/ogg;base64,${block(sound)}`;
  player.play().catch(error => {
    if (error.name === "AbortError") return;
    stop();
    button.textContent = "Its file has moved, or this browser cannot play it";
  });
}

function draw(changes = {}, first = 0) {
  firstListed = first;
  stop();
  const view = chosen({...Object.fromEntries(new FormData(form)), ...changes}), scope = inScope(view);
  drawConfusion(view, scope);
  drawList(view, scope);
  history.replaceState(Object.fromEntries(new FormData(form)), "");
}

if (block("evaluations").length) {
  // Another evaluation may have other classes and slices, and a rival asks another question.
  const resets = {evaluation: {truth: ANY, said: ANY, slice: ANY}, rival: {show: ANY}};
  form.addEventListener("change", event => event.target !== fields.words && draw(resets[event.target.name]));
  fields.words.addEventListener("input", () => draw());
  form.addEventListener("submit", event => event.preventDefault());
  document.getElementById("earlier").onclick = () => draw({}, firstListed - PAGE);
  document.getElementById("later").onclick = () => draw({}, firstListed + PAGE);
  player.addEventListener("pause", () => player.paused && stop());
  addEventListener("pageshow", () => draw(history.state ?? {}));
  draw(history.state ?? {});
}
