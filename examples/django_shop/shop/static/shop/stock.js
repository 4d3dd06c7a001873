new EventSource(document.currentScript.dataset.events).onmessage = ({ data }) => {
  for (const [id, left] of Object.entries(JSON.parse(data))) {
    const product = document.getElementById(`product-${id}`);
    if (!product) continue;
    product.querySelector(".stock").textContent = left ? `${left} left` : "Sold out";
    if (!left) product.querySelector("form")?.remove();
  }
};
