package io.github.lualock.spring;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Map;
import org.springframework.beans.BeanUtils;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.Indexer;
import org.springframework.expression.spel.ast.MethodReference;
import org.springframework.expression.spel.ast.NullLiteral;
import org.springframework.expression.spel.ast.Projection;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.Selection;
import org.springframework.expression.spel.ast.StringLiteral;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.util.ReflectionUtils;

/** Finds the mistakes that SpEL's parser lets through, such as a misspelt variable, which would silently be null. */
record ExpressionCheck(Method method, Map<String, Integer> variables, boolean knowsNames, BeanFactory beans) {
    void check(SpelNode root) {
        if (root instanceof NullLiteral || root instanceof StringLiteral text && "".equals(text.getLiteralValue().getValue())) {
            throw new IllegalArgumentException("the name is always null or empty");
        }
        visit(root, false);
    }

    /** A property or a method needs an object: the step before it in a chain, or the element in a selection or a projection. */
    private void visit(SpelNode node, boolean hasElement) {
        if (node instanceof VariableReference && !(hasElement && node.toStringAST().equals("#this"))) {
            typeOf(node);
        } else if (node instanceof BeanReference) {
            checkBean(node.toStringAST().replaceAll("^@|'", ""));
        } else if (!hasElement && (node instanceof PropertyOrFieldReference || node instanceof MethodReference)) {
            throw new IllegalArgumentException(node.toStringAST() + " stands for nothing: put text in 'quotes', and # before a parameter");
        }
        if (node instanceof CompoundExpression) {
            visitChain(node, hasElement);
        } else {
            visitChildren(node, hasElement);
        }
    }

    private void visitChain(SpelNode chain, boolean hasElement) {
        SpelNode first = chain.getChild(0);
        visit(first, hasElement);
        if (first instanceof VariableReference && !first.toStringAST().equals("#this")
                && chain.getChild(1) instanceof PropertyOrFieldReference property) {
            checkProperty(typeOf(first), property.getName());
        }
        for (int i = 1; i < chain.getChildCount(); i++) {
            SpelNode step = chain.getChild(i);
            // A map's key may stand in brackets with no quotes.
            visitChildren(step, hasElement || step instanceof Selection || step instanceof Projection || step instanceof Indexer);
        }
    }

    private void visitChildren(SpelNode node, boolean hasElement) {
        for (int i = 0; i < node.getChildCount(); i++) {
            visit(node.getChild(i), hasElement);
        }
    }

    private Class<?> typeOf(SpelNode variable) {
        Integer position = variables.get(variable.toStringAST().substring(1));
        if (position == null) {
            throw new IllegalArgumentException("the method has no parameter " + variable.toStringAST()
                    + (knowsNames ? "" : ": compile with -parameters, or write #p0 for the first one"));
        }
        return method.getParameterTypes()[position];
    }

    private void checkBean(String name) {
        if (!beans.containsBean(name)) {
            throw new IllegalArgumentException("there is no bean called " + name);
        }
    }

    /** If the type is Object, an interface or abstract, only the argument can tell which properties it has. */
    private static void checkProperty(Class<?> type, String name) {
        boolean isOpen = type == Object.class || Modifier.isAbstract(type.getModifiers());
        if (!isOpen && BeanUtils.getPropertyDescriptor(type, name) == null && ReflectionUtils.findField(type, name) == null
                && ReflectionUtils.findMethod(type, name) == null) {
            throw new IllegalArgumentException(type.getTypeName() + " has no property " + name);
        }
    }
}
