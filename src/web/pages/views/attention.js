// The nodes that need a look. Those with the same trouble share a row, in which no node is ever
// given another's words.
import { h } from "../dom.js";
import { count, foldHosts, sentence } from "../format.js";
import { card, pill } from "../widgets.js";
import { complaintsOf } from "./node_map.js";

const FIRST_ROWS = 8;
const FIRST_WORDINGS = 3;

/** @typedef {{state: string, namesByWords: Map<string, string[]>}} Trouble */

/**
 * What is wrong with a node, if anything. Only readings may differ within one `kind`: those of a
 * check, and the length of a silence.
 * @param {ClusterNode} node
 */
function troubleOf(node) {
  if (node.state === "down" || node.state === "drained") {
    const words = node.reason ?? "";
    const kind = words.replace(/^(its agent has not been heard for)[^;]*/, "$1");
    return { state: node.state, kind, words };
  }
  const [check] = complaintsOf(node);
  return check && { state: check.status, kind: check.name, words: check.message };
}

/** @param {ClusterNode[]} nodes */
function gather(nodes) {
  /** @type {Map<string, Trouble>} */
  const troubles = new Map();
  for (const node of nodes) {
    const found = troubleOf(node);
    if (!found) continue;
    const { state, kind, words } = found;
    const trouble = troubles.get(`${state} ${kind}`) ?? { state, namesByWords: new Map() };
    troubles.set(`${state} ${kind}`, trouble);
    if (!trouble.namesByWords.get(words)?.push(node.name))
      trouble.namesByWords.set(words, [node.name]);
  }
  return [...troubles.values()];
}

/** @param {Trouble} trouble @param {(name: string) => void} choose */
function row({ state, namesByWords }, choose) {
  const names = [...namesByWords.values()].flat();
  const wordings = [...namesByWords];
  const others = wordings.slice(FIRST_WORDINGS).flatMap(([, some]) => some).length;
  return h(
    "li",
    { key: names[0] },
    h(
      "div.spread",
      {},
      h("button.link", { onclick: () => choose(names[0]) }, foldHosts(names)),
      pill(state),
    ),
    wordings
      .slice(0, FIRST_WORDINGS)
      .map(([words, some]) =>
        h("p.muted", {}, wordings.length > 1 ? `${foldHosts(some)}: ${words}` : sentence(words)),
      ),
    others > 0 && h("p.muted", {}, `And the like on ${count(others, "other node")}`),
  );
}

/**
 * @param {Page} page @param {ClusterNode[]} nodes
 * @param {(page: Page, name: string) => void} choose Opens a node's card.
 */
export function attentionCard(page, nodes, choose) {
  const troubles = gather(nodes);
  if (!troubles.length) return null;
  const showsAll = Boolean(page.get("troubles"));
  const toggle = () => {
    page.set("troubles", showsAll ? "" : "all");
    page.redraw();
  };
  return card(
    "Needs attention",
    troubles.length > FIRST_ROWS &&
      h("button.link", { onclick: toggle }, showsAll ? "Fewer" : `All ${troubles.length}`),
    h(
      "ul.rows.attention",
      {},
      (showsAll ? troubles : troubles.slice(0, FIRST_ROWS)).map((trouble) =>
        row(trouble, (name) => choose(page, name)),
      ),
    ),
  );
}
