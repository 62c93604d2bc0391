// Redraws by changing only what differs, so that the reader's selection and focus survive.

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);

/** Makes the children of `parent` equal to `wanted`. */
function patch(parent, wanted) {
  const spare = new Map([...parent.childNodes].map((node) => [identity(node), []]));
  for (const node of parent.childNodes) spare.get(identity(node)).push(node);

  const children = wanted.map((model) => {
    const node = spare.get(identity(model))?.shift();
    return node ? update(node, model) : model;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  arrange(parent, children);
}

function update(node, model) {
  if (node.isEqualNode(model)) return node;
  if (node instanceof Text) return Object.assign(node, { data: model.data });
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) node.setAttribute(name, value);
  patch(node, [...model.childNodes]);
  return node;
}

/** A node that moves loses its selection and focus, so the others move around one that is in use. */
function arrange(parent, children) {
  let next = parent.firstChild;
  for (const node of children) {
    if (node === next || isInUse(node)) {
      next = node.nextSibling; // Any that are skipped come later in `children`, and are moved then.
    } else {
      parent.insertBefore(node, next);
    }
  }
}
