// What a browser that is not signed in shows.
import { h } from "../dom.js";
import { sentence } from "../format.js";

/**
 * @param {string} why What has gone wrong, if anything has.
 * @param {boolean} isRevoking Whether the server has yet to hear of a signing out.
 */
export function signInPage(why, isRevoking) {
  return h(
    "main.sign-in",
    {},
    h(
      "section.card",
      {},
      h("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
      h("h1", {}, "Sign in to Muster"),
      why && h("p.notice", { role: "alert" }, `${sentence(why)}.`),
      isRevoking &&
        h(
          "p.notice.revoking",
          { role: "status" },
          "You are signed out here, but the server has yet to confirm it. This page keeps " +
            "trying. To be sure on a shared computer, run:",
          h("code", {}, "muster web --sign-out"),
        ),
      h(
        "p",
        {},
        "There is no password. Run this on the cluster, and open the link that it prints.",
      ),
      h("pre.command", {}, `muster web --link --url ${location.origin}${location.pathname}`),
    ),
  );
}
