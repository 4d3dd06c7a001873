import "./lib/cart.js";
