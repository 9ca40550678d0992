// Make a live element match its fresh copy, keeping focus, scroll, and whatever is being typed.

/** Forms that someone has typed in. Their hidden fields too must stay as they were shown. */
export const edited = new WeakSet();

/** Attributes that tell what the reader has done, which the server cannot know. */
const LOCAL = ["open", "aria-busy", "data-held"];

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (edited.has(old) || old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  const following = old.hasAttribute("data-follow") && isAtEnd(old);
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
  if (following) old.scrollTop = old.scrollHeight;
}

function isAtEnd(element) {
  return element.scrollHeight - element.scrollTop - element.clientHeight < 40;
}

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (LOCAL.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// A form is known by its action too, so that text typed for one thing is never sent to another.
// Not `node.id`: on a form, a field named "id" takes its place.
function identity(node) {
  return [node.nodeName, node.getAttribute?.("id"), node.getAttribute?.("action")].join(" ");
}

function morphChildren(parent, fresh) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(identity(node))?.shift(), node]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  // Text and new nodes go in around the elements that stay: moving one resets its scroll.
  let next = parent.firstChild;
  for (const [kept, node] of pairs) {
    if (kept?.nodeType === Node.ELEMENT_NODE) {
      while (next !== kept && next.nodeType !== Node.ELEMENT_NODE) {
        const text = next;
        next = next.nextSibling;
        text.remove();
      }
    }
    if (kept && kept === next) next = next.nextSibling;
    else parent.insertBefore(kept ?? node, next);
    if (kept) morph(kept, node);
  }
}
