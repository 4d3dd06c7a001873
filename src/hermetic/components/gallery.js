for (const button of document.querySelectorAll("figure button")) {
  button.onclick = () => {
    button.ariaExpanded = String(button.ariaExpanded === "false");
    button.scrollIntoView({ block: "nearest" });
  };
}
