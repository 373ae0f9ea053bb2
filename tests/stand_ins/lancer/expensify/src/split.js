document.querySelector("button").onclick = () => {
  const cents = Number(document.querySelector("#cents").value);
  const shares = [0, 1, 2].map((person) => Math.floor((cents + person) / 3));
  document.querySelector("output").textContent = shares.join(" ");
};
