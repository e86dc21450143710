// Printing opens every collapsed part of the page, and closes it again afterwards.
addEventListener("beforeprint", () => {
  const collapsed = [...document.querySelectorAll("main details:not([open])")];
  for (const details of collapsed) details.open = true;
  addEventListener("afterprint", () => collapsed.forEach((details) => (details.open = false)), { once: true });
});
